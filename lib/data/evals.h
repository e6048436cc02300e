/* Lichess's evaluation dump as labelled positions. */
#pragma once

#include "stream/filter.h"

struct evals_settings {
    long multipv, minimum_depth, jobs;
};

/* A line of another shape is a bad record. A position that is impossible or finished, or has no evaluation to
 * use, is counted and left out: the dump has such. */
void write_evals(struct filter *filter, const struct evals_settings *plan);
