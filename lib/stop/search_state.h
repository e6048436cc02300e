/* All that a rule may know when it decides whether to go on: nothing here comes from the future. */
#pragma once

#include "base/hash.h"
#include "chess/notation.h"
#include "treenn/treenn.h"

struct search_state {
    struct tree_at_step tree_step;
    int nodes, height, width;
    int budget, left;      /* steps: at the start, and still to spend */
    float gap;             /* the best move's lead */
    float random_draw;     /* in [0, 1), the same all through a search */
    const float *encoding; /* the root's state, if it has been computed; else NULL */

    bool oracle_halts; /* the exception, for the controls alone */
};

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
        .left = budget - s->step,
        .gap = (float)snapshot_gap(s),
        .random_draw = random_draw,
    };
}
