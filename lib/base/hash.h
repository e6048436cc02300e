/* Seeded hashing and random numbers, neither of them cryptographic. Samples, splits and shuffles are derived
 * from these values, so every function must give the same result on every machine and in every release.
 *
 * Many random choices in the tree hash a seed together with an item's id, and use no generator. Such a choice
 * does not depend on the order of the items or on the number of threads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The SplitMix64 generator (Steele, Lea and Flood). To seed it, set `state` to any value. */
struct rng {
    uint64_t state;
};

static inline uint64_t rng_next(struct rng *rng)
{
    uint64_t z = rng->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

uint64_t rng_below(struct rng *rng, uint64_t bound); /* uniform in [0, bound) */
double rng_uniform(struct rng *rng);                 /* uniform in [0, 1) */

/* Shuffles `count` items of `size` bytes each, in place (Fisher-Yates). */
void rng_shuffle(struct rng *rng, void *items, size_t count, size_t size);

/* Hashes one number under a seed. The result can serve as the seed of another hash. */
static inline uint64_t hash_mix(uint64_t seed, uint64_t value)
{
    struct rng scrambler = {seed}, mixer = {rng_next(&scrambler) ^ value};
    return rng_next(&mixer);
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length);
uint64_t hash_string(uint64_t seed, const char *text);
double hash_fraction(uint64_t hash); /* maps a hash to a uniform number in [0, 1) */
