/* Performance rating: one player's Elo rating, from its games against opponents whose ratings are known.
 *
 * The rating is the R at which the expected score equals the actual score:
 *   mean over the games of 1 / (1 + 10^((R_opponent - R) / 400)) = points / games. */
#pragma once

#include "base/str.h"

/* The player's results against one opponent. */
struct rated_games {
    double opponent;      /* the opponent's rating */
    double games, points; /* a win is 1 point, and a draw 0.5 */
    bool extrapolated;    /* the opponent is a rung below the engine's own range of ratings */
};

/* RATING_UNRATED means no games, RATING_BELOW_LADDER no points, and RATING_ABOVE_LADDER a perfect score. */
enum rating_status { RATING_UNRATED, RATING_ESTIMATED, RATING_BELOW_LADDER, RATING_ABOVE_LADDER };

struct rating {
    enum rating_status status;
    double elo, lower, upper; /* NAN if undefined: a zero or perfect score has only one bound, and no elo */
    bool extrapolated;        /* some game was against an opponent with an extrapolated rating */
};

/* The expected score of a player that is `lead` points stronger: 1 / (1 + 10^(-lead / 400)). */
double rating_expected(double lead);

/* The rating at which the mean expected score against these opponents is `score`, or NAN unless 0 < score <
 * 1. It ignores `points`. The rating may be negative. */
double rating_for_score(const struct rated_games *results, size_t count, double score);

/* The performance rating with its 95% interval. The bounds are the ratings at the two ends of the score's
 * Wilson interval, so they treat the opponents' ratings as exact. */
struct rating performance_rating(const struct rated_games *results, size_t count);

/* Appends a rating to JSON output, rounded to two decimals. */
void emit_elo(struct str *out, const char *key, double elo);

/* Appends the JSON object {status, elo, lower, upper, extrapolated}. */
void rating_emit(struct str *out, const char *key, struct rating rating);
