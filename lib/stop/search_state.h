/* The observation that a stopping rule gets at one step of a search. Except for oracle_halts, nothing in it
 * depends on later steps. */
#pragma once

#include "base/hash.h"
#include "chess/notation.h"
#include "treenn/treenn.h"

struct search_state {
    struct tree_at_step tree_step;
    int nodes, height, width; /* the tree's size, as in struct snapshot */
    int budget, steps_left;   /* the steps allowed in all, and those not yet spent */
    float gap;                /* the best move's lead in Q over the second best; 2 for an only move */
    float random_draw;        /* a number in [0, 1) that is constant during a search */
    const float *encoding;    /* the tree network's encoding, if precomputed, or NULL; borrowed */

    bool oracle_halts; /* the oracle's action, which only the control experiments may read */
};

/* Hashes a root position to a number in [0, 1). A rule such as fixed:2.5 uses the number to round up or down,
 * so the rule makes the same choice in stop-eval and in play. */
static inline float random_draw_of(const struct board *board)
{
    return (float)(hash_string(0, fen_of(board).text) >> 40) * 0x1p-24f;
}

static inline struct search_state search_state_of(const struct snapshot *s, int budget, float random_draw)
{
    return (struct search_state){
        .tree_step = {s->tree, s->step},
        .nodes = s->node_count,
        .height = s->height,
        .width = s->width,
        .budget = budget,
        .steps_left = budget - s->step,
        .gap = (float)snapshot_gap(s),
        .random_draw = random_draw,
    };
}
