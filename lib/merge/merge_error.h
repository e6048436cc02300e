/* How far a merged model's scores are from its adapter's, over every legal move of some positions. Both are
 * computed in FP32, so that the difference is that of the stored weights alone. */
#pragma once

#include "players/model.h"
#include "stream/filter.h"

struct merge_error { /* zeroed at first */
    /* Private. */
    struct board *boards;
    double *logprobs; /* the first model's, position after position */
    size_t board_capacity, logprob_capacity;
    long positions, moves, changed;
    double sum, largest;
};

/* Takes the positions of a file, under the filter's --limit and --skip-bad; with none, a few built-in ones.
 */
bool merge_error_read(struct merge_error *rounding, struct filter *filter, bool has_file, struct error *err);

/* Each loads a model, scores the positions and frees the model. The second compares with the first. */
bool merge_error_score(struct merge_error *rounding, struct model_settings adapted, struct error *err);
bool merge_error_compare(struct merge_error *rounding, struct model_settings merged, struct error *err);

void merge_error_emit(const struct merge_error *rounding,
                      struct str *out); /* "rounding": null if not measured */
void merge_error_free(struct merge_error *rounding);
