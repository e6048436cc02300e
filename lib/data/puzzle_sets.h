/* Puzzles as records: all of them, those of some themes, or divided into train, validation and test. */
#pragma once

#include "stream/filter.h"

#define TEST_SET_WORDS "main|themes|both"
enum test_set { NO_TEST_SET = -1, MAIN_SET, THEME_SET, BOTH_SETS };

enum { PAPER_VALIDATION_PER_THEME = 1000, PAPER_TEST_PER_THEME = 100 };

struct puzzle_settings {
    struct string_list themes, test_themes; /* an item may name several, with commas between */
    int test_set;
    long validation_per_theme; /* 0 draws nothing; else the input waits on disk */
    long test_per_theme, seed;
    int only_split; /* negative for all */
};

void write_puzzles(struct filter *filter, const struct puzzle_settings *plan);
