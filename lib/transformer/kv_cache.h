/* The KV cache: the keys and values of every slot of a forest, in every layer. After the prefill pass has
 * stored those of the prompts, each decode pass computes only its new tokens, and reads the rest from here.
 * A slot is a token's index in the forest (transformer/forest.h).
 *
 * The cache is one matrix with a row for each slot. A row holds layer 0's keys, layer 0's values, layer 1's
 * keys, and so on. It lies first in the transformer's memory, so a slot's row has the same address in every
 * pass and in every later forest. inference/prefix_cache.h relies on that. */
#pragma once

#include "compute/backend.h"

struct kv_cache {
    struct mat rows; /* (slots, layers * 2 * width); absent unless the pass keeps a cache */
    int width;       /* of one layer's keys: kv_heads * head_dim */
};

/* Stores a pass's keys *k and values *v (N, width) in the rows `slots` (N) I32. Then replaces *k and *v with
 * views of all the layer's keys and values (slots, width). */
void kv_cache_store(struct backend *be, struct kv_cache cache, int layer, struct mat slots, struct mat *k,
                    struct mat *v);

/* Copies row from[i] to row to[i], for `count` pairs of slots that may overlap. Temporary matrices are cut
 * from `scratch`. */
void kv_cache_move(struct backend *be, struct kv_cache cache, const int *from, const int *to, int count,
                   struct arena *scratch);
