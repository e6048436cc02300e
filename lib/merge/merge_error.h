/* How far a merged model's scores are from its adapter's, over every legal move of some positions. Both are
 * computed in FP32, so that the difference is that of the stored weights alone. */
#pragma once

#include "players/model.h"
#include "stream/filter.h"

struct rounding { /* zeroed at first */
    /* Private. */
    struct board *boards;
    double *logprobs; /* the first model's, position after position */
    size_t board_capacity, logprob_capacity;
    long positions, moves, changed;
    double sum, largest;
};

/* Takes the positions of a file, under the filter's --limit and --skip-bad; with none, a few built-in ones.
 */
bool rounding_read(struct rounding *rounding, struct filter *filter, bool has_file, struct error *err);

/* Each loads a model, scores the positions and frees the model. The second compares with the first. */
bool rounding_score(struct rounding *rounding, struct model_settings adapted, struct error *err);
bool rounding_compare(struct rounding *rounding, struct model_settings merged, struct error *err);

void rounding_emit(const struct rounding *rounding, struct str *out); /* "rounding": null if not measured */
void rounding_free(struct rounding *rounding);
