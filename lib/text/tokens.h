/* The token record: one position, ready to train on. docs/prompts.md describes its fields. */
#pragma once

#include "base/digest.h"
#include "chess/position.h"
#include "text/prompt.h"

enum { TOKEN_VERSION = 1, MAX_ANSWERS = MAX_MOVES };

#define OBJECTIVE_WORDS "hard|multipv"
enum objective { OBJECTIVE_HARD, OBJECTIVE_MULTIPV };

struct answer {
    char move[6]; /* UCI */
    bool scored;  /* only a lone answer may lack a score; score_cp is then 0 */
    long score_cp;
    int first, length; /* its place in answer_ids; length >= 1 */
};

struct token_record { /* zeroed at first; reading again reuses its memory */
    enum objective objective;
    struct token_ids prompt;     /* at least one */
    struct token_ids answer_ids; /* of every answer, end to end */
    struct answer answers[MAX_ANSWERS];
    int answer_count; /* best first and distinct; exactly one for the hard objective */
    struct str template;
    struct sha256 tokenizer;
};

void token_record_free(struct token_record *tokens);

/* Fills in all but `objective`, which the caller has set. `scored`: the scores are a teacher's. */
bool token_record_make(struct token_record *tokens, const struct prompt_encoder *prompter,
                       const struct prompt_input *scene, const struct scored_moves *moves, bool scored,
                       struct error *err);

/* Emits the fields into an open object, such as a record's `added`. */
void token_record_emit(const struct token_record *tokens, struct str *out);

/* Reads and checks the fields; every id must be below `vocabulary`. On failure, sets record->bad.
 * Call record_split first: a `test` record has no tokens. That the tokenizer, template and objective are the
 * expected ones is for the caller to check. */
bool token_record_read(struct token_record *tokens, struct record *record, int vocabulary);

/* The length of the prompt with its longest answer. */
int token_record_longest_path(const struct token_record *tokens);

/* Appends the tokens for a person to read, with those that carry loss marked. */
void token_record_show(const struct token_record *tokens, const struct tokenizer *tokenizer,
                       const char *title, struct str *out);
