/* Checkpoint curves: the move quality of a training run's checkpoints, against what each cost to train.
 * Each point of a curve is a group of moves whose records have `checkpoint_run_id` and `checkpoint_step`.
 * Step 0 is the base model. */
#pragma once

#include "report/record_kind.h"

struct training_cost {
    double positions, seconds; /* NAN if the input lacks the record of some step */
};

/* Returns the cost of training `run` up to and including `step`. */
typedef struct training_cost cost_function(const void *run, double step);

/* Finds the checkpoints of run `run_id` among `groups`, and emits an array of curves. Checkpoints share a
 * curve if they were evaluated with the same positions, teacher, judge, prompt and selection. Sets `hidden`
 * on all of a curve's groups except the base model and the best checkpoint. */
void checkpoint_curves_emit(struct json run_id, const void *run, cost_function *cost_of,
                            struct other_group *groups, int count, struct str *out);

/* Shows one element of that array as a table, and in HTML also as charts. */
void show_checkpoint_curve(struct page *page, struct json curve);
