/* The value of computation (VOC) of Russek et al.: how much better the move of a deep search is than the move
 * of a search to depth 1.
 *
 * The value V of a move is the mover's expected score, W + D/2, from the engine's win, draw and loss
 * probabilities at the full depth. */
#pragma once

#include "chess/notation.h"
#include "engine/stockfish.h"

struct voc {
    struct move deep, shallow; /* the best moves at the full depth and at depth 1 */
    double voc;                /* max(0, V(deep) - V(shallow)) */
    double move_quality;       /* min(0, V(played) - V(deep)); NAN if no move was played */
    double top_two_gap;        /* V(deep) - V(the second best); NAN for a forced move */
};

struct voc_engine {
    struct pool *pool;
    struct search_request limits;
    struct fingerprint id; /* records store it as `voc_id` */
};

/* Starts a pool of `jobs` engines that search to `depth`. The engine needs the options UCI_ShowWDL and
 * MultiPV. The caller closes engine->pool, even after a failure. */
bool voc_open(struct voc_engine *engine, const struct stockfish_settings *settings, int jobs, long depth,
              struct error *err);

/* Measures an unfinished position. `played` is a legal move, or the null move if there is none. Threads may
 * call this concurrently, each with its own `worker` < jobs. */
enum search_status voc_measure(const struct voc_engine *engine, int worker, const struct board *board,
                               struct move played, struct voc *voc, struct error *err);
