/* What one record of puzzle-solve adds to each metric. report and compare both count by it. */
#pragma once

#include "puzzle/mode.h"
#include "puzzle/puzzle_position.h"
#include "report/metric_def.h"
#include "report/record_kind.h"

enum puzzle_metric {
    POSITION_ACCURACY,
    PUZZLE_ACCURACY,
    FIRST_MOVE_ACCURACY,
    SANITY,
    MEAN_REPLIES,
    PUZZLE_METRICS
};

extern const struct metric_def puzzle_metric_defs[PUZZLE_METRICS];

/* A number is NAN where the record lacks it. */
struct puzzle_metrics {
    uint64_t puzzle; /* a hash of its id */
    int index, length;
    bool correct, legal, constrained;
    bool cut_off; /* every reply was truncated or filtered */
    double rating, replies;
    struct chance_baseline chance; /* of the random mover */
};

/* False after setting record->bad. */
bool puzzle_metrics_read(struct record *record, struct puzzle_position *task, struct puzzle_metrics *solving);

/* NAN if it does not count there. For PUZZLE_ACCURACY, a puzzle's value is the product of its positions'. */
double puzzle_metrics_value(const struct puzzle_metrics *solving, enum puzzle_metric metric);
double puzzle_metrics_chance(const struct puzzle_metrics *solving,
                             enum puzzle_metric metric); /* the random mover's */

/* The caller frees it: the puzzle's name in a message, or the position's if it belongs to none. */
char *puzzle_title(const struct puzzle_position *task);
