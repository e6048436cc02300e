/* The selection `search` of the model player: each request gets its own MCTS (tree/batched_search.h). The
 * searches advance together, so that the leaves of all of them make one batch for the model. */
#pragma once

#include "player/player.h"
#include "tree/batched_search.h"

enum { DEFAULT_SEARCH_NODES = 800, MAX_SEARCHES = 32 /* at once */ };

/* Set `network.inference`, `nodes` and the callback, and zero the rest. */
struct searcher {
    struct board_network network;
    long nodes;
    struct sampling (*sampling_for)(const void *context, const struct request *request);
    const void *context;

    struct batched_search searches[MAX_SEARCHES]; /* private */
};

/* Overwrites each reply's text, value and expansions. Without a temperature or a search_control, a search
 * ends early once its best move is unlikely to change. */
bool searcher_answer(struct searcher *searcher, struct request **requests, int count, struct error *err);
void searcher_free(struct searcher *searcher);
