/* The main loop of tokenize-pack: turns labelled positions into token records (text/token_record.h).
 * Records of the test split pass through with no tokens, so that nothing can train on them. */
#pragma once

#include "stream/filter.h"
#include "text/token_record.h"

/* Start from a zeroed struct, and set the fields of the first group. */
struct packer {
    struct prompt_encoder encoder;
    int objective;   /* an enum objective */
    int target;      /* which field holds the moves to learn; see position_target */
    long multipv;    /* the maximum number of answers in a record */
    long max_tokens; /* a record is bad if its prompt and longest answer together have more tokens */
    bool show;       /* write the tokens as readable text instead of records */

    /* Private. */
    struct token_record tokens;
    long test_records, longest;
};

/* Processes all the filter's input, and then adds the tokenizer, the template and counts to the manifest. */
void packer_run(struct packer *packer, struct filter *filter);
