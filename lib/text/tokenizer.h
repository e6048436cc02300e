/* Byte-level BPE from a tokenizer.json, with the ids that Hugging Face's `tokenizers` library gives.
 * An open tokenizer is read only, so any number of threads may share one. */
#pragma once

#include "base/str.h"

/* A growing array. Zeroed is empty, and so is count = 0. The owner frees ids. */
struct token_ids {
    int *ids;
    int count;
    size_t capacity;
};

void token_ids_add(struct token_ids *list, int id);

struct tokenizer;

/* Reads FOLDER/tokenizer.json, and refuses by name whatever in it is not supported. */
struct tokenizer *tokenizer_open(const char *folder, struct error *err);
void tokenizer_close(struct tokenizer *tokenizer); /* NULL is fine */

/* Appends the text's ids, with no start or end token. Fails on text that is not UTF-8. */
bool tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t length,
                      struct token_ids *out, struct error *err);

/* The same for text that must stay text: what spells an added token, such as <|im_end|>, does not become it.
 */
bool tokenizer_encode_plain(const struct tokenizer *tokenizer, const char *text, size_t length,
                            struct token_ids *out, struct error *err);

/* Appends the id's bytes, which may be part of a character. A special token gives its name, and an id with no
 * text, such as a spare row of the embedding, gives nothing. */
void tokenizer_decode(const struct tokenizer *tokenizer, int id, struct str *out);

int tokenizer_start_id(const struct tokenizer *tokenizer); /* what the library puts before a text, or -1 */
int tokenizer_size(const struct tokenizer *tokenizer);     /* the highest id, plus one */
const char *tokenizer_hash(const struct tokenizer *tokenizer); /* the file's SHA-256, in hex */
