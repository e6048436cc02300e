/* The vocabulary and merges of byte-level BPE: tokenizer.json's "model". Private to the tokenizer.
 *
 * The file spells each byte as a printable character, its stand-in: a space is U+0120, for one. */
#pragma once

#include "base/json.h"
#include "text/tokenizer.h"

enum { BPE_MAX_ID = (1 << 22) - 1 };

struct bpe;

struct bpe *bpe_load(struct json model, struct error *err); /* keeps nothing of the document */
void bpe_free(struct bpe *bpe);

int bpe_count(const struct bpe *bpe); /* of entries */
int bpe_size(const struct bpe *bpe);  /* the highest id, plus one */

/* The id of the entry spelled so in the file, or -1. */
int bpe_find(const struct bpe *bpe, const char *spelling, size_t length);

/* Appends the ids of one piece of text, in time n log n. A byte that has no token is dropped. */
void bpe_encode(const struct bpe *bpe, const char *piece, int length, struct token_ids *out);

void bpe_decode(const struct bpe *bpe, int id, struct str *out);
