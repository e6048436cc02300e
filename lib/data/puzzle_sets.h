/* The work of puzzle-read: writes puzzles as records, optionally filtered by theme and divided into splits.
 *
 * Splits are made in two stages (see data/theme_sample.h). First, `validation_per_theme` puzzles of every
 * theme are held out, and the rest are train. Then `test_per_theme` of the held-out puzzles are sampled for
 * each test theme, and the rest of them are validation. The train split is therefore the same whichever test
 * set is chosen. One puzzle may be sampled for several themes. */
#pragma once

#include "stream/filter.h"

/* The predefined lists of test themes: mates in 1, 2 and 3; twenty tactical themes; or both lists. */
#define TEST_SET_WORDS "main|themes|both"
enum test_set { NO_TEST_SET = -1, MAIN_SET, THEME_SET, BOTH_SETS };

enum { DEFAULT_VALIDATION_PER_THEME = 1000, DEFAULT_TEST_PER_THEME = 100 }; /* as in KinGPT's paper */

struct puzzle_settings {
    struct string_list themes, test_themes; /* each item may be a comma-separated list */
    int test_set;                           /* an enum test_set */
    long validation_per_theme;              /* 0 for no splits; otherwise the input is spooled to disk */
    long test_per_theme, seed;
    int only_split; /* the enum split to write, or negative for all */
};

/* Exits if no puzzle has one of the test themes, and prints a note if too few do. */
void write_puzzles(struct filter *filter, const struct puzzle_settings *settings);
