/* An engine's opinion of each move, picked out of what it prints in a search. */
#pragma once

#include "tree/tree.h"

struct opinion {
    struct move move; /* legal; or null, where no line has come */
    double prior;
    struct wdl chances; /* of the side that makes the move */
};

struct hearing {
    const struct board *board;
    int count;
    struct opinion opinions[MAX_MOVES];
    bool has_own; /* the engine gave the position's own chances: */
    struct wdl own;
};

/* Listeners for a search (engine/uci.h), of a hearing whose board is set. */
void hear_ranks(void *hearing, char *line); /* MultiPV: each rank's last line, with a prior of 1 / rank */
void hear_move_stats(void *hearing, char *line); /* lc0's VerboseMoveStats */

/* Leaves distinct moves, the highest prior first, and the position's own chances. False if there are none. */
bool hearing_end(struct hearing *hearing);
