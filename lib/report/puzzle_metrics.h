/* The metrics of puzzles, and what one record of puzzle-solve contributes to each. A record is one position
 * of a puzzle. report and compare share this code, so their numbers agree. */
#pragma once

#include "puzzle/mode.h"
#include "puzzle/puzzle_position.h"
#include "report/metric_def.h"
#include "report/record_kind.h"

enum puzzle_metric {
    POSITION_ACCURACY,   /* the position was answered correctly */
    PUZZLE_ACCURACY,     /* every position of the puzzle was */
    FIRST_MOVE_ACCURACY, /* the puzzle's first position was */
    SANITY,              /* the position got a legal reply */
    MEAN_REPLIES,        /* the replies used for the position */
    PUZZLE_METRICS
};

extern const struct metric_def puzzle_metric_defs[PUZZLE_METRICS];

/* What the metrics need from one record. */
struct puzzle_metrics {
    uint64_t puzzle_key; /* a hash of puzzle_title */
    int index, length;   /* this position's index in the puzzle, and the puzzle's number of positions */
    bool correct, legal, constrained;
    bool cut_off;                  /* every reply was truncated or filtered */
    double rating, replies;        /* the puzzle's rating and the number of replies; NAN if unknown */
    struct chance_baseline chance; /* a random mover's expected result */
};

/* Fills in `puzzle` and `metrics`. For a bad record, sets record->bad and returns false. */
bool puzzle_metrics_read(struct record *record, struct puzzle_position *puzzle,
                         struct puzzle_metrics *metrics);

/* The position's value for a metric, or NAN if the position does not count towards that metric. For
 * PUZZLE_ACCURACY, the caller multiplies the values of all the puzzle's positions. */
double puzzle_metrics_value(const struct puzzle_metrics *metrics, enum puzzle_metric metric);

/* The same, as expected of a random mover. */
double puzzle_metrics_chance(const struct puzzle_metrics *metrics, enum puzzle_metric metric);

/* Names the puzzle for messages, as `puzzle "ID"`, or as `position "ID"` if the record has no puzzle_id. The
 * caller frees the string. */
char *puzzle_title(const struct puzzle_position *puzzle);
