/* Dividing records into train, validation and test, so that no game and no position is in two of them. */
#pragma once

#include "base/filter.h"

struct split_plan {
    double validation_fraction, test_fraction; /* of the groups */
    long minimums[SPLIT_COUNT];
    long seed;
};

/* Reads all the input, checks the minimums, then writes. Records wait on disk; memory holds eight bytes for
 * each that is held out. */
void write_split(struct filter *filter, const struct split_plan *plan);
