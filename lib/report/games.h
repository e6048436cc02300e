/* What one game adds to each metric. report and compare both count by it. */
#pragma once

#include "report/game_record.h"
#include "report/metric_def.h"
#include "stats/paired.h"

enum game_metric {
    COMPLETED,
    FIRST_LEGAL,
    EVENTUALLY_LEGAL,
    SELECTED_LEGAL,
    CORRECTED,
    RATES,
    SCORE = RATES,
    RATING, /* a game's share in it is its points, if the opponent is rated */
    PLIES,
    ATTEMPTS,
    TURN_LATENCY,
    COSTS, /* prompt tokens, output tokens and seconds: in all, then of assistance */
    GAME_METRICS = COSTS + 6
};

extern const struct metric_def game_metric_defs[GAME_METRICS];

void game_shares(const struct record *record, const struct game_record *game, struct sum_count *shares);
