/* Measures the error that merging adds: how far the merged model's log-probabilities are from those of the
 * base model with its adapter, over every legal move of some positions. Both models are run in FP32, so the
 * difference comes from the stored weights. Only one model is in memory at a time. */
#pragma once

#include "players/model.h"
#include "stream/filter.h"

/* Start from a zeroed struct, and call the functions in the order below. All fields are private. */
struct merge_error {
    struct board *boards;
    double *logprobs; /* the adapter's log-probability of every legal move, one position after another */
    size_t board_capacity, logprob_capacity;
    long positions, moves;
    long changed;        /* the number of positions whose likeliest move differs */
    double sum, largest; /* of the absolute differences */
};

/* Reads the positions from the filter if `has_file` is set, and otherwise takes nine built-in positions. */
bool merge_error_read(struct merge_error *rounding, struct filter *filter, bool has_file, struct error *err);

/* Loads the base model with its adapter, keeps its scores, and frees the model. */
bool merge_error_score(struct merge_error *rounding, struct model_settings adapted, struct error *err);

/* Loads the merged model, compares its scores with the kept ones, and prints a summary. */
bool merge_error_compare(struct merge_error *rounding, struct model_settings merged, struct error *err);

/* Emits the "rounding" field, which is null if nothing was measured. */
void merge_error_emit(const struct merge_error *rounding, struct str *out);
void merge_error_free(struct merge_error *rounding);
