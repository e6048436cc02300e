#include "inference/prefix_cache.h"

#include "base/memory.h"

/* Marks the cached part of a prompt as computed, and notes which of its rows must move. */
static void match_prefix(struct prefix_cache *cache, struct forest *forest, const struct token_ids *prompt)
{
    for (int i = 0, node = NO_NODE, old = NO_NODE; i < prompt->count; i++) {
        if ((old = forest_find(&cache->prompts, old, prompt->ids[i])) == NO_NODE)
            return;
        node = forest_find(forest, node, prompt->ids[i]);
        int from = cache->prompts.nodes[old].slot, to = forest->nodes[node].slot;
        if (forest->nodes[node].pending && from != to) {
            token_ids_add(&cache->from, from);
            token_ids_add(&cache->to, to);
        }
        forest->nodes[node].pending = false;
    }
}

/* Between passes, the transformer's memory after the KV cache is free to use as scratch. */
static void move_entries(const struct prefix_cache *cache, struct transformer *t, int slots)
{
    t->memory.used = 0;
    activations_place(&t->act, &t->memory, t->model, t->adapter, t->mode, (struct pass_size){.slots = slots});
    kv_cache_move(t->model->be, t->act.kv_cache, cache->from.ids, cache->to.ids, cache->from.count,
                  &t->memory);
}

/* Returns the prompt's last node in `forest`. With `remember`, it also adds the prompt to the cache. */
static int walk_prompt(struct prefix_cache *cache, const struct forest *forest,
                       const struct token_ids *prompt, bool remember)
{
    int node = NO_NODE;
    for (int i = 0, copy = NO_NODE; i < prompt->count; i++) {
        node = forest_find(forest, node, prompt->ids[i]);
        if (remember) {
            copy = forest_add_tokens(&cache->prompts, copy, &prompt->ids[i], 1, true);
            cache->prompts.nodes[copy].slot = forest->nodes[node].slot;
        }
    }
    return node;
}

void prefix_cache_reuse(struct prefix_cache *cache, struct transformer *t, struct forest *forest,
                        const struct inference_request *requests, int count)
{
    cache->from.count = cache->to.count = 0;
    for (int i = 0; i < count; i++)
        if (!i || requests[i].reuse_prefix)
            match_prefix(cache, forest, &requests[i].prompt);
    if (cache->from.count)
        move_entries(cache, t, MAX(cache->slots, forest->count));

    prefix_cache_clear(cache);
    cache->slots = forest->count;
    /* A prompt's last token is always computed, since the output head needs its hidden state. */
    for (int i = 0; i < count; i++)
        forest->nodes[walk_prompt(cache, forest, &requests[i].prompt, !i || requests[i].reuse_prefix)]
            .pending = true;
}

void prefix_cache_clear(struct prefix_cache *cache)
{
    forest_clear(&cache->prompts);
}

void prefix_cache_free(struct prefix_cache *cache)
{
    forest_free(&cache->prompts);
    free(cache->from.ids);
    free(cache->to.ids);
}
