/* A set of hashes, at eight bytes each: add them all, seal the set, then ask. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_set { /* zeroed at first; the owner frees `keys` */
    uint64_t *keys;
    size_t count, capacity;
};

void key_set_add(struct key_set *set, uint64_t key);
void key_set_seal(struct key_set *set); /* sorts the keys, lowest first, and drops repeats */
bool key_set_has(const struct key_set *set, uint64_t key);
size_t key_set_rank(const struct key_set *set, uint64_t key); /* of a key that it has, from 0 */
