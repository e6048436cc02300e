/* How a caller steers a player that searches (see `searches` in player/player.h), and hears how it is doing.
 */
#pragma once

#include "chess/board.h"

enum { MAX_PV = 32 };

struct search_report {
    long nodes;
    long lead;    /* the visits that another move needs to catch up with the best; LONG_MAX if it is forced */
    int height;   /* of the tree, in plies */
    int score_cp; /* for the side to move; see MATE_CP */
    double value; /* the same, from -1 to 1 */
    struct move pv[MAX_PV]; /* the principal variation */
    int pv_length;          /* at least 1 */
};

struct search_control {
    long nodes;                      /* replaces the player's limit, unless it is 0 */
    int threads;                     /* the most that the search may use; 0 for all that the player has */
    const struct move_list *allowed; /* the legal moves to choose from */
    /* Called after every batch of simulations, on the player's thread. Returns false to end the search. */
    bool (*on_report)(void *context, const struct search_report *report);
    void *context;
};

/* lc0's rule for stopping early. The best move would get some of the remaining visits too, so it takes a
 * third more of them than the lead to catch up. */
static inline bool lead_can_be_caught(long lead, double visits_left)
{
    return (double)lead <= visits_left / 1.33;
}
