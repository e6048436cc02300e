/* From a stream of labelled positions to token records. Test positions pass through with no tokens, so that
 * nothing can train on them. */
#pragma once

#include "stream/filter.h"
#include "text/tokens.h"

struct packer {
    struct prompt_encoder prompter;
    int objective, target;
    long multipv, max_tokens;
    bool show; /* write the tokens as text, for people */

    /* Private; zeroed at first. */
    struct token_record tokens;
    long test_records, longest;
};

void packer_run(struct packer *packer, struct filter *filter); /* also emits the manifest's facts */
