#include "inference/prefix_cache.h"

#include "base/memory.h"

static void find_kept(struct prefix_cache *kept, struct forest *forest, const struct token_ids *prompt)
{
    for (int i = 0, node = NO_NODE, old = NO_NODE; i < prompt->count; i++) {
        if ((old = forest_find(&kept->prompts, old, prompt->ids[i])) == NO_NODE)
            return;
        node = forest_find(forest, node, prompt->ids[i]);
        int from = kept->prompts.nodes[old].slot, to = forest->nodes[node].slot;
        if (forest->nodes[node].pending && from != to) {
            token_ids_add(&kept->from, from);
            token_ids_add(&kept->to, to);
        }
        forest->nodes[node].pending = false;
    }
}

/* Between passes all the memory after the caches is free. */
static void move_keys(const struct prefix_cache *kept, struct transformer *t, int slots)
{
    t->memory.used = 0;
    activations_place(&t->act, &t->memory, t->model, t->adapter, t->mode, (struct pass_size){.slots = slots});
    kv_cache_move(t->model->be, t->act.kv_cache, kept->from.ids, kept->to.ids, kept->from.count, &t->memory);
}

/* Returns the prompt's last node. */
static int follow(struct prefix_cache *kept, const struct forest *forest, const struct token_ids *prompt,
                  bool keep)
{
    int node = NO_NODE;
    for (int i = 0, copy = NO_NODE; i < prompt->count; i++) {
        node = forest_find(forest, node, prompt->ids[i]);
        if (keep) {
            copy = forest_add_tokens(&kept->prompts, copy, &prompt->ids[i], 1, true);
            kept->prompts.nodes[copy].slot = forest->nodes[node].slot;
        }
    }
    return node;
}

void prefix_cache_reuse(struct prefix_cache *kept, struct transformer *t, struct forest *forest,
                        const struct inference_request *questions, int count)
{
    kept->from.count = kept->to.count = 0;
    for (int i = 0; i < count; i++)
        if (!i || questions[i].reuse_prefix)
            find_kept(kept, forest, &questions[i].prompt);
    if (kept->from.count)
        move_keys(kept, t, MAX(kept->slots, forest->count));

    prefix_cache_clear(kept);
    kept->slots = forest->count;
    for (int i = 0; i < count; i++) /* a target needs more than keys */
        forest->nodes[follow(kept, forest, &questions[i].prompt, !i || questions[i].reuse_prefix)].pending =
            true;
}

void prefix_cache_clear(struct prefix_cache *kept)
{
    forest_clear(&kept->prompts);
}

void prefix_cache_free(struct prefix_cache *kept)
{
    forest_free(&kept->prompts);
    free(kept->from.ids);
    free(kept->to.ids);
}
