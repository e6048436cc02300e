/* Seeded hashing and random numbers. Samples, splits and shuffles are made of these values, so they are the
 * same on every machine and must never change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* SplitMix64 (Steele, Lea and Flood). Any state is a good seed. */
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

uint64_t rng_below(struct rng *rng, uint64_t bound);
double rng_uniform(struct rng *rng); /* in [0, 1) */
void rng_shuffle(struct rng *rng, void *items, size_t count, size_t size);

static inline uint64_t hash_mix(uint64_t seed, uint64_t value)
{
    struct rng scrambler = {seed}, mixer = {rng_next(&scrambler) ^ value};
    return rng_next(&mixer);
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length);
uint64_t hash_string(uint64_t seed, const char *text);
double hash_fraction(uint64_t hash); /* in [0, 1) */
