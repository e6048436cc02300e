/* The value of computation (Russek et al.): what a deeper search gains over the move that depth 1 chooses.
 * A move's value V is the mover's expected score, W + D/2, by the engine's own chances at the full depth. */
#pragma once

#include "chess/notation.h"
#include "engine/stockfish.h"

struct voc {
    struct move deep, shallow; /* the choices of the full depth and of depth 1 */
    double voc;                /* max(0, V(deep) - V(shallow)) */
    double move_quality;       /* min(0, V(played) - V(deep)); NAN if no move was played */
    double top_two_gap;        /* V(deep) - V(the second best); NAN for a forced move */
};

struct voc_engine {
    struct pool *pool;
    struct search_request limits;
    struct fingerprint id;
};

/* The caller closes meter->pool, even after a failure. */
bool voc_open(struct voc_engine *meter, const struct stockfish_settings *settings, int jobs, long depth,
              struct error *err);

/* For an unfinished position. `played` is legal, or the null move. Each `worker` < jobs may call it while the
 * others do. */
enum search_status voc_measure(const struct voc_engine *meter, int worker, const struct board *board,
                               struct move played, struct voc *voc, struct error *err);
