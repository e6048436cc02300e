#include "stream/bottom_k.h"

#include <string.h>

#include "base/memory.h"

struct bottom_k_item {
    uint64_t hash;
    char *line;
};

static int by_hash(const void *left, const void *right)
{
    const struct bottom_k_item *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

/* Sorts the items, and keeps the k lowest distinct hashes. Adding calls this only once 2k items are held, so
 * each sort is shared among at least k additions. */
static void keep_lowest(struct bottom_k *sample)
{
    struct bottom_k_item *items = sample->items;
    size_t kept = 0;
    if (sample->count == sample->sorted)
        return;
    qsort(items, sample->count, sizeof *items, by_hash);
    for (size_t i = 0; i < sample->count; i++)
        if (kept == sample->k || (kept && items[i].hash == items[kept - 1].hash))
            free(items[i].line);
        else
            items[kept++] = items[i];
    sample->count = sample->sorted = kept;
}

/* Returns false if the last sort found k distinct hashes that are all lower than this hash. */
static bool is_within_threshold(const struct bottom_k *sample, uint64_t hash)
{
    return sample->sorted < sample->k || hash <= sample->items[sample->k - 1].hash;
}

void bottom_k_add(struct bottom_k *sample, uint64_t hash, const char *line, size_t length)
{
    if (!is_within_threshold(sample, hash))
        return;
    RESERVE(sample->items, sample->capacity, sample->count + 1);
    sample->items[sample->count++] =
        (struct bottom_k_item){hash, line ? xformat("%.*s", (int)length, line) : NULL};
    if (sample->count == 2 * sample->k)
        keep_lowest(sample);
}

size_t bottom_k_count(struct bottom_k *sample)
{
    keep_lowest(sample);
    return sample->count;
}

bool bottom_k_has(struct bottom_k *sample, uint64_t hash)
{
    keep_lowest(sample);
    return is_within_threshold(sample, hash);
}

void bottom_k_write(struct bottom_k *sample, struct filter *filter)
{
    keep_lowest(sample);
    for (size_t i = 0; i < sample->count; i++)
        filter_write_text(filter, sample->items[i].line, strlen(sample->items[i].line), 1);
}

void bottom_k_free(struct bottom_k *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        free(sample->items[i].line);
    free(sample->items);
}
