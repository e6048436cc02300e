/* The work of split: divides records into train, validation and test, so that no game and no position is in
 * two splits. The colour-flipped and mirrored forms of a position count as the same position.
 *
 * A seeded hash assigns each game to a split. A position that then occurs in several splits stays in the
 * first of train, test and validation, and its other records are dropped.
 *
 * If the input already has `split` fields:
 *   - a test record stays, and its position and game are dropped from the other splits
 *   - a validation record stays likewise, unless test has its position or game
 *   - a train game stays in train, unless the input lacks a split whose fraction is above 0
 *   - a record with no split follows the records of its game that have one */
#pragma once

#include "stream/filter.h"

struct split_settings {
    double validation_fraction, test_fraction; /* probabilities for each game or other group */
    long minimums[SPLIT_COUNT];                /* the fewest records that each split may have */
    long seed;
};

/* Reads all the input and checks the minimums before it writes anything. Records are spooled to disk. Memory
 * use is up to 17 bytes for each record that is held out or already has a split. */
void write_split(struct filter *filter, const struct split_settings *settings);
