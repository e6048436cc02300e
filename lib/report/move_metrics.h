/* What one record of gen-move or score-sf adds to each metric. report and compare both count by it. */
#pragma once

#include "player/extract.h"
#include "report/metric_def.h"
#include "report/record_kind.h"
#include "report/slice.h"

enum move_metric {
    PARSED,
    LEGAL,
    TOP1,
    TOPK,
    TARGET,
    EXACT,
    BLUNDER_100,
    BLUNDER_300,
    BLUNDER_500,
    OVERALL_REGRET,
    CLIPPED_REGRET,
    REGRET,
    LATENCY,
    MOVE_MEANS, /* the rest are quantiles */
    MEDIAN_REGRET = MOVE_MEANS,
    LATENCY_P50,
    LATENCY_P95,
    MOVE_METRICS
};

extern const struct metric_def move_metric_defs[MOVE_METRICS];

/* All that is kept of a record. A number is NAN where the record lacks it. */
struct move_metrics {
    struct slice_key place;
    double latency_ms;
    float regret, clipped_regret, overall_regret;
    uint8_t legal_moves, teacher_moves;
    uint8_t cut; /* MOVE_TRUNCATED or MOVE_FILTERED, and it then counts only for its time; else 0 */
    bool constrained : 1, parsed : 1, legal : 1, top1 : 1, topk : 1;
    bool has_target : 1, on_target : 1, generated : 1, exact : 1;
};

/* False after setting record->bad. */
bool move_metrics_read(struct record *record, enum target source, struct position *position,
                       struct move_metrics *o);

double move_metrics_value(const struct move_metrics *o,
                          enum move_metric metric); /* NAN if it does not count there */

/* `move`, or the null move. The record's `legal` is not trusted, but it must agree. False after setting
 * record->bad. */
bool answer_read(struct record *record, const struct board *board, struct move *move, bool *legal);
enum move_error cut_of(const struct record *record); /* MOVE_TRUNCATED, MOVE_FILTERED or 0 */
bool is_constrained(const struct record *record);    /* its player picks among the legal moves */
