#include "base/hash.h"

#include <endian.h>
#include <string.h>

uint64_t rng_next(struct rng *rng)
{
    uint64_t z = rng->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    return (unsigned __int128)rng_next(rng) * bound >> 64;
}

double rng_uniform(struct rng *rng)
{
    return hash_fraction(rng_next(rng));
}

uint64_t hash_mix(uint64_t seed, uint64_t value)
{
    uint64_t scrambled = rng_next(&(struct rng){seed});
    return rng_next(&(struct rng){scrambled ^ value});
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    uint64_t hash = hash_mix(seed, length);
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, length - at < 8 ? length - at : 8);
        hash = rng_next(&(struct rng){hash ^ le64toh(word)});
    }
    return hash;
}

uint64_t hash_string(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}

double hash_fraction(uint64_t hash)
{
    return (double)(hash >> 11) * 0x1p-53;
}
