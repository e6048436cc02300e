/* A board model as the network of a search: it gives a position's value and a prior for each legal move.
 *
 * Results are cached, so that a search of the next position in a game, or a transposition, repeats no work.
 * On the CPU a cached result equals a fresh one, so the cache never changes a search. */
#pragma once

#include "chess/board.h"
#include "inference/inference.h"
#include "tree/tree.h"

struct evaluation {
    /* Set by the caller. */
    struct board board;
    struct move_list legal; /* as legal_moves gives them; not empty */

    struct wdl wdl;            /* for the side to move */
    float logprobs[MAX_MOVES]; /* of each legal move, among all that the model could write */
};

/* Set `inference`, whose model must know values, and zero the rest. */
struct board_network {
    struct inference *inference; /* borrowed */

    /* Private. */
    struct cached_evaluation *cache;
    struct inference_request *requests;
    struct evaluation **missed;
    int capacity;
};

/* Fails, with advice, unless the loaded model has a trained value head. */
bool board_network_check(const struct model *model, struct error *err);

/* Fills in the evaluations, as one batch. */
bool board_network_evaluate(struct board_network *network, struct evaluation **list, int count,
                            struct error *err);
void board_network_free(struct board_network *network);
