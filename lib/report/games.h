/* The metrics of whole games, and what one game contributes to each. report and compare share this code, so
 * their numbers agree. A turn is a position in which the player was asked for a move. */
#pragma once

#include "report/game_record.h"
#include "report/metric_def.h"
#include "stats/paired.h"

enum game_metric {
    COMPLETED,        /* games that did not end in a forfeit */
    FIRST_LEGAL,      /* turns whose first attempt was legal */
    EVENTUALLY_LEGAL, /* turns that ended in a legal move */
    SELECTED_LEGAL,   /* the same, but also defined for a player that is constrained to legal moves */
    CORRECTED,        /* retried turns that ended in a legal move */
    RATES,            /* the number of metrics above */
    SCORE = RATES,
    RATING,       /* the score against rated opponents, which compare converts to Elo */
    PLIES,        /* per game */
    ATTEMPTS,     /* per turn */
    TURN_LATENCY, /* per turn, over all its attempts */
    COSTS,        /* six totals: prompt tokens, output tokens and seconds, then the same for retries only */
    GAME_METRICS = COSTS + 6
};

extern const struct metric_def game_metric_defs[GAME_METRICS];

/* Overwrites sums[GAME_METRICS] with this game's sum and number of observations for each metric. The count is
 * 0 for a metric that the game does not contribute to. */
void game_metric_sums(const struct record *record, const struct game_record *game, struct sum_count *sums);
