/* A compact set of 64-bit hashes, stored as a sorted array. Add every key, seal the set, and only then query
 * it. Queries are binary searches. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is an empty set. The owner frees `keys`. */
struct key_set {
    uint64_t *keys;
    size_t count, capacity;
};

void key_set_add(struct key_set *set, uint64_t key);
void key_set_seal(struct key_set *set); /* sorts the keys in ascending order, and removes duplicates */
bool key_set_has(const struct key_set *set, uint64_t key);

/* Returns the index of `key` in `keys`. The key must be in the set. */
size_t key_set_rank(const struct key_set *set, uint64_t key);
