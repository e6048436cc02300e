/* Drawing puzzles theme by theme. A hash of the seed, the theme and the id is a puzzle's ticket in that
 * theme's draw, and the lowest tickets win. So neither the order of the offers nor a repeated one changes the
 * result, and memory holds at most twice the tickets that win. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct theme_sample { /* zeroed at first, but for the seed and the size */
    uint64_t seed;
    size_t size;  /* of each theme's draw; at least 1 */
    void *themes; /* a tree of search.h */
};

void theme_sample_add(struct theme_sample *draw, const char *theme, const char *id);

/* These follow the last offer. */
size_t theme_sample_count(struct theme_sample *draw, const char *theme);
bool theme_sample_has(struct theme_sample *draw, const char *theme,
                      const char *id); /* for an id that was offered there */

void theme_sample_free(struct theme_sample *draw);
