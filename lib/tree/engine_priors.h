/* Parses what a UCI engine prints during one search into a prior and win/draw/loss probabilities (WDL) for
 * each move. To use it, set `board`, run a search with one of the two listeners, and then call
 * engine_priors_finish. */
#pragma once

#include "tree/tree.h"

struct move_prior {
    struct move move; /* a legal move, or the null move for a MultiPV rank that has had no line */
    double prior;     /* not normalised */
    struct wdl wdl;   /* for the side that makes the move */
};

struct engine_priors {
    const struct board *board; /* the position being searched; borrowed */
    int count;
    struct move_prior moves[MAX_MOVES];
    bool has_position_wdl;   /* the engine printed a WDL for the position itself, as lc0 does */
    struct wdl position_wdl; /* for the side to move */
};

/* The listeners (see engine/uci.h) take a struct engine_priors. A NULL line marks the start of a search and
 * clears the moves. Malformed lines and illegal moves are ignored. */

/* Reads MultiPV `info` lines. It keeps the last line of each rank, with a prior of 1 / rank. */
void engine_priors_read_multipv(void *priors, char *line);

/* Reads the `info string` lines of lc0's VerboseMoveStats. */
void engine_priors_read_lc0(void *priors, char *line);

/* Drops null and repeated moves, and sorts the rest by falling prior. If the engine printed no WDL for the
 * position, sets position_wdl to the first move's. Returns false if no move is left. */
bool engine_priors_finish(struct engine_priors *priors);
