/* Dividing records into train, validation and test, so that no game and no position is in two of them.
 * A position counts as one with its colour-flipped twin and its mirror image. */
#pragma once

#include "stream/filter.h"

struct split_settings {
    double validation_fraction, test_fraction; /* of the groups */
    long minimums[SPLIT_COUNT];
    long seed;
};

/* Reads all the input, checks the minimums, then writes. Records wait on disk; memory holds up to 17 bytes
 * for each that is held out or already has a split. */
void write_split(struct filter *filter, const struct split_settings *plan);
