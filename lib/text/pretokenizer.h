/* Cutting text into the pieces that merges never cross: tokenizer.json's "pre_tokenizer". Private to the
 * tokenizer. Every supported step is a regular expression, whose matches and the gaps between them are
 * pieces, and the next step cuts each of those again. */
#pragma once

#include "base/json.h"

struct pretokenizer;

struct pretokenizer *pretokenizer_load(struct json pre_tokenizer, struct error *err);
void pretokenizer_free(struct pretokenizer *pretokenizer);

/* Calls `take` with each piece in turn; none is empty. `text` must be valid UTF-8. */
typedef void take_piece(void *context, const char *piece, int length);
bool pretokenizer_run(const struct pretokenizer *pretokenizer, const char *text, size_t length,
                      take_piece *take, void *context, struct error *err);

/* What the steps of all of tokenizer.json's stages have in common. */
bool step_is(struct json step, const char *type);
bool step_refuse(const char *stage, struct json step, struct error *err); /* false, naming its type */
