/* A performance rating on the Elo scale, from games against opponents whose ratings are known. */
#pragma once

#include "base/str.h"

struct rated_games {
    double opponent;      /* its rating */
    double games, points; /* a win is 1, and a draw 0.5 */
    bool extrapolated;    /* the opponent's rating is that of a rung below the engine's own range */
};

enum rating_status { RATING_UNRATED, RATING_ESTIMATED, RATING_BELOW_LADDER, RATING_ABOVE_LADDER };

struct rating {
    enum rating_status status;
    double elo, lower, upper; /* NAN where there is none: a zero or perfect score has one bound only */
    bool extrapolated;
};

/* The expected score of a player that is `lead` points stronger: 1 / (1 + 10^(-lead / 400)). */
double rating_expected(double lead);

/* The rating at which the mean expected score over these games is `score`; NAN unless 0 < score < 1.
 * It reads no `points`, and has no floor: a rating may be negative. */
double rating_at(const struct rated_games *results, size_t count, double score);

/* rating_at of the score made, and of the two ends of its 95% Wilson interval. */
struct rating rating_of(const struct rated_games *results, size_t count);

void emit_elo(struct str *out, const char *key, double elo); /* to two decimals */

/* Emits {status, elo, lower, upper, extrapolated}. */
void rating_emit(struct str *out, const char *key, struct rating rating);
