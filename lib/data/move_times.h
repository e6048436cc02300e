/* How long each move took, from the clocks in a game's comments. docs/move-times.md has the rules. */
#pragma once

#include "pgn/pgn_scan.h"

struct move_times_settings {
    long count, seed;            /* a count of 0 takes every move, in the order of the input */
    const char *assumed_control; /* or NULL: stands in for a TimeControl tag that is not base+increment */
};

/* Runs `scan`, writes a record for each move to `filter`, and gives the counts of what was excluded. */
void write_move_times(struct filter *filter, struct pgn_scan scan, const struct move_times_settings *plan);
