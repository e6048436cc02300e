#include "base/key_set.h"

#include "base/memory.h"

void key_set_add(struct key_set *set, uint64_t key)
{
    RESERVE(set->keys, set->capacity, set->count + 1);
    set->keys[set->count++] = key;
}

static int by_key(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void key_set_seal(struct key_set *set)
{
    if (!set->count)
        return;
    qsort(set->keys, set->count, sizeof *set->keys, by_key);
    size_t distinct = 1;
    for (size_t i = 1; i < set->count; i++)
        if (set->keys[i] != set->keys[distinct - 1])
            set->keys[distinct++] = set->keys[i];
    set->count = distinct;
}

bool key_set_has(const struct key_set *set, uint64_t key)
{
    return set->count && bsearch(&key, set->keys, set->count, sizeof *set->keys, by_key);
}

size_t key_set_rank(const struct key_set *set, uint64_t key)
{
    return (uint64_t *)bsearch(&key, set->keys, set->count, sizeof *set->keys, by_key) - set->keys;
}
