/* The work of move-times: computes how long each move took, from the [%clk] comments of games. The time is
 * the mover's previous clock, minus the new clock, plus the increment.
 *
 * Games and moves are excluded for these reasons, and each is counted under the first that applies:
 *   no_clocks         the game has no [%clk]
 *   no_time_control   its time control is not of the form 600 or 600+5
 *   berserk           a player gave up half the clock: before that player's second move, the clock
 *                     is from 5 s below half the base time to 0.1 s above
 *   rising_clock      a clock rises, and there is no increment
 *   negative_time     a clock rises by more than the increment
 *   first_move        the move is a player's first, so there is no previous clock
 *   null_move         the move is a pass
 *   missing_clock     one of the move's two clocks is missing
 * A game with a malformed [%clk] is broken. */
#pragma once

#include "pgn/pgn_scan.h"

struct move_times_settings {
    long count, seed;            /* count is the sample size; 0 writes every move, in input order */
    const char *assumed_control; /* used if a TimeControl tag is not base+increment; may be NULL */
};

/* Runs `scan`, and writes a record for each move or for a sample. Reports the exclusions on stderr and in the
 * manifest. */
void write_move_times(struct filter *filter, struct pgn_scan scan,
                      const struct move_times_settings *settings);
