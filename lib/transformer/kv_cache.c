#include "transformer/kv_cache.h"

#include <assert.h>

/* One layer's keys and values, side by side. */
static struct mat layer_entries(struct kv_cache cache, int layer)
{
    return mat_cols(cache.rows, layer * 2 * cache.width, 2 * cache.width);
}

void kv_cache_store(struct backend *be, struct kv_cache cache, int layer, struct mat slots, struct mat *k,
                    struct mat *v)
{
    struct mat keys = mat_cols(layer_entries(cache, layer), 0, cache.width);
    struct mat values = mat_cols(layer_entries(cache, layer), cache.width, cache.width);
    be->ops->scatter(be, keys, *k, slots);
    be->ops->scatter(be, values, *v, slots);
    *k = keys;
    *v = values;
}

/* The rows move one layer at a time, through a buffer, since a destination may be another pair's source. */
void kv_cache_move(struct backend *be, struct kv_cache cache, const int *from, const int *to, int count,
                   struct arena *scratch)
{
    struct mat sources = arena_mat(scratch, I32, 1, count), destinations = arena_mat(scratch, I32, 1, count);
    struct mat buffer = arena_mat(scratch, cache.rows.type, count, 2 * cache.width);
    assert(scratch->used <= scratch->size);
    be->ops->upload(be, sources, from);
    be->ops->upload(be, destinations, to);
    for (int layer = 0; layer < cache.rows.cols / buffer.cols; layer++) {
        be->ops->gather(be, buffer, layer_entries(cache, layer), sources);
        be->ops->scatter(be, layer_entries(cache, layer), buffer, destinations);
    }
}
