/* Chess against cost: the figures of a run's checkpoints, beside the training that each took.
 * A checkpoint is a group of moves whose records have `checkpoint_run_id` and `checkpoint_step`. */
#pragma once

#include "report/record_kind.h"

struct training_cost {
    double positions, seconds; /* NAN if the input lacks a step */
};

typedef struct training_cost cost_function(const void *run, double step);

/* Emits an array: a curve for each set of this run's checkpoints that met the same trial in the same way.
 * Marks as covered all but the base and the best of each. */
void curves_emit(struct json run_id, const void *run, cost_function *cost_of, struct other_group *groups,
                 int count, struct str *out);

void show_curve(struct page *page, struct json curve);
