/* An engine's opinion of each move, picked out of what it prints in a search. */
#pragma once

#include "tree/tree.h"

struct move_prior {
    struct move move; /* legal; or null, where no line has come */
    double prior;
    struct wdl wdl; /* of the side that makes the move */
};

struct engine_priors {
    const struct board *board;
    int count;
    struct move_prior moves[MAX_MOVES];
    bool has_own; /* the engine gave the position's own chances: */
    struct wdl own;
};

/* Listeners for a search (engine/uci.h), of a hearing whose board is set. */
void engine_priors_read_multipv(void *priors,
                                char *line); /* MultiPV: each rank's last line, with a prior of 1 / rank */
void engine_priors_read_lc0(void *priors, char *line); /* lc0's VerboseMoveStats */

/* Leaves distinct moves, the highest prior first, and the position's own chances. False if there are none. */
bool engine_priors_finish(struct engine_priors *priors);
