/* Byte-level BPE: the "model" section of tokenizer.json, with its vocabulary and merges. Only tokenizer.c
 * uses this module.
 *
 * The file spells tokens in GPT-2's byte-level alphabet, which has one printable character for each byte. A
 * space, for example, is U+0120. A token's "spelling" is that text, not the bytes that it stands for. */
#pragma once

#include "base/json.h"
#include "text/tokenizer.h"

enum { BPE_MAX_ID = (1 << 22) - 1 };

struct bpe;

/* Accepts merges written as "a b" or as ["a", "b"], and obeys ignore_merges. The result keeps no pointer into
 * the JSON document. */
struct bpe *bpe_load(struct json model, struct error *err);
void bpe_free(struct bpe *bpe);

int bpe_count(const struct bpe *bpe); /* the number of tokens */
int bpe_size(const struct bpe *bpe);  /* the highest id plus one, which is larger if the ids have gaps */

/* Returns the id of the token with this spelling, or -1. */
int bpe_find(const struct bpe *bpe, const char *spelling, size_t length);

/* Appends the ids of one piece from the pre-tokenizer, in O(n log n) time. A byte that has no token is
 * dropped, as in the `tokenizers` library. */
void bpe_encode(const struct bpe *bpe, const char *piece, int length, struct token_ids *out);

/* Appends the bytes that a token stands for. An id with no token appends nothing. */
void bpe_decode(const struct bpe *bpe, int id, struct str *out);
