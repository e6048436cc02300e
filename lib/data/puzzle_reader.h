/* The puzzles of a filter's input. Each file is Lichess's CSV or KinGPT's text, as its first line shows. */
#pragma once

#include "data/puzzle_entry.h"
#include "stream/filter.h"

/* Hands each sound puzzle to `take`, which borrows it. Keeps the filter's counts, --limit and --skip-bad. */
void read_puzzles(struct filter *filter, void (*take)(void *context, const struct puzzle_entry *entry),
                  void *context);
