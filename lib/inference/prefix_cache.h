/* The prefix cache: it reuses KV cache entries from one batch in the next, so that shared prefixes skip
 * prefill.
 *
 * It remembers the prompt of each request with `reuse_prefix`, and always the batch's first prompt, since
 * most prompts begin with the same instruction. That prompt's entries are the first rows of the KV cache, so
 * they never have to move. The entries themselves stay in the transformer's KV cache. */
#pragma once

#include "inference/inference_request.h"
#include "transformer/transformer.h"

/* A zeroed cache is empty. All its members are private. */
struct prefix_cache {
    struct forest prompts;     /* the remembered prompts; a node's `slot` is its row of the KV cache */
    int slots;                 /* the size of the forest that they came from */
    struct token_ids from, to; /* the rows to move */
};

/* Moves the cached entries to the slots of the matching tokens in `forest`, which then stop being pending,
 * and remembers this batch's prompts. A prompt's last token always stays pending. The forest must have its
 * slots assigned, its prompts pending and its memory reserved. The next pass must compute the rest of the
 * prompts. */
void prefix_cache_reuse(struct prefix_cache *cache, struct transformer *t, struct forest *forest,
                        const struct inference_request *requests, int count);

void prefix_cache_clear(struct prefix_cache *cache); /* call it whenever the KV cache has been overwritten */
void prefix_cache_free(struct prefix_cache *cache);
