#include "base/hash.h"

#include <endian.h>
#include <string.h>

/* Takes the high half of a 128-bit product, which avoids a division. The bias is at most bound / 2^64. */
uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    return (unsigned __int128)rng_next(rng) * bound >> 64;
}

double rng_uniform(struct rng *rng)
{
    return hash_fraction(rng_next(rng));
}

void rng_shuffle(struct rng *rng, void *items, size_t count, size_t size)
{
    for (char *item = items; count; count--, item += size) {
        char *other = item + size * rng_below(rng, count);
        for (size_t i = 0; i < size; i++) {
            char byte = item[i];
            item[i] = other[i];
            other[i] = byte;
        }
    }
}

/* Mixes in the length, then each eight bytes as a little-endian word. The last word is padded with zeros. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    uint64_t hash = hash_mix(seed, length);
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        if (length - at >= 8)
            memcpy(&word, (const char *)bytes + at, 8); /* a constant size compiles to one load */
        else
            memcpy(&word, (const char *)bytes + at, length - at);
        hash = rng_next(&(struct rng){hash ^ le64toh(word)});
    }
    return hash;
}

uint64_t hash_string(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}

/* Uses the top 53 bits, which fill the significand of a double. */
double hash_fraction(uint64_t hash)
{
    return (double)(hash >> 11) * 0x1p-53;
}
