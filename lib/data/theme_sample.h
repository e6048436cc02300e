/* A separate bottom-k sample of puzzles for each theme.
 *
 * A puzzle's priority in a theme is a hash of the seed, the theme and the puzzle's id, and the lowest
 * priorities are kept. The order of the puzzles and any repeats therefore do not affect the result. Each
 * theme holds at most twice `size` priorities in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set `seed` and `size`, and leave `themes` NULL. */
struct theme_sample {
    uint64_t seed;
    size_t size;  /* the number of puzzles to keep for each theme; at least 1 */
    void *themes; /* the root of a tsearch tree */
};

void theme_sample_add(struct theme_sample *sample, const char *theme, const char *id);

/* Call this function and the next only after the last theme_sample_add. Returns the number of puzzles kept
 * for the theme. */
size_t theme_sample_count(struct theme_sample *sample, const char *theme);

/* Was the puzzle kept for the theme? The id must have been added under that theme. */
bool theme_sample_has(struct theme_sample *sample, const char *theme, const char *id);

void theme_sample_free(struct theme_sample *sample);
