/* The token record: one position's prompt and answers as token ids. tokenize-pack writes these records, and
 * lora-train reads them. docs/training.md#tokenize-pack lists their fields. */
#pragma once

#include "base/digest.h"
#include "chess/position.h"
#include "text/prompt.h"

enum { TOKEN_VERSION = 1, MAX_ANSWERS = MAX_MOVES };

/* The hard objective trains on the best move alone. The multi-PV objective distills a teacher's scores of
 * several moves. */
#define OBJECTIVE_WORDS "hard|multipv"
enum objective { OBJECTIVE_HARD, OBJECTIVE_MULTIPV };

/* One move, with the tokens that spell it. */
struct answer {
    char move[6];      /* in UCI, and never flipped, even under {as_white} */
    bool scored;       /* may be false only for a record's sole answer; score_cp is then 0 */
    double score_cp;   /* the teacher's score, in centipawns */
    int first, length; /* the answer's range in answer_ids, which is never empty */
};

/* Start from a zeroed struct. Making or reading another record into it reuses its memory. */
struct token_record {
    enum objective objective;
    struct token_ids prompt;            /* never empty */
    struct token_ids answer_ids;        /* the ids of all the answers, end to end */
    struct answer answers[MAX_ANSWERS]; /* distinct moves, best first */
    int answer_count;                   /* exactly 1 for the hard objective */
    struct str template;
    struct sha256 tokenizer; /* the hash of tokenizer.json */
};

void token_record_free(struct token_record *tokens);

/* Encodes a position and its moves. The caller sets tokens->objective first, and this function fills in the
 * rest. `scored` says whether the moves' scores come from a teacher. */
bool token_record_make(struct token_record *tokens, const struct prompt_encoder *encoder,
                       const struct prompt_input *input, const struct scored_moves *moves, bool scored,
                       struct error *err);

/* Emits the fields into an open JSON object, such as a record's `added`. */
void token_record_emit(const struct token_record *tokens, struct str *out);

/* Reads and checks a record's token fields, in which every id must be below `vocab_size`. A failure sets
 * record->bad. Call record_split first, because a test record has no tokens. The caller must check that the
 * tokenizer, the template and the objective are the expected ones. */
bool token_record_read(struct token_record *tokens, struct record *record, int vocab_size);

/* Returns the number of tokens in the prompt plus the longest answer. */
int token_record_longest_path(const struct token_record *tokens);

/* Appends the record as readable text, under a title. Bars separate the prompt's tokens, and brackets enclose
 * the answers' tokens, on which the loss is computed. */
void token_record_show(const struct token_record *tokens, const struct tokenizer *tokenizer,
                       const char *title, struct str *out);
