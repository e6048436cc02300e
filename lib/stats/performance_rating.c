#include "stats/performance_rating.h"

#include <math.h>

#include "base/emit.h"
#include "stats/estimate.h"

enum { SCALE = 400, MAX_BISECTIONS = 64 };

double rating_expected(double lead)
{
    return 1 / (1 + pow(10, -lead / SCALE));
}

double rating_for_score(const struct rated_games *results, size_t count, double score)
{
    if (!count || !(score > 0 && score < 1))
        return NAN;
    /* Bisection. The answer lies between the rating against the weakest opponent alone and the rating against
     * the strongest alone. */
    double lead = SCALE * log10(score / (1 - score)), low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, results[i].opponent + lead);
        high = fmax(high, results[i].opponent + lead);
    }
    for (int step = 0; step < MAX_BISECTIONS && high - low > 1e-6; step++) {
        double middle = (low + high) / 2, excess = 0;
        for (size_t i = 0; i < count; i++)
            excess += results[i].games * (rating_expected(middle - results[i].opponent) - score);
        *(excess < 0 ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

struct rating performance_rating(const struct rated_games *results, size_t count)
{
    struct rating rating = {RATING_UNRATED, NAN, NAN, NAN, false};
    double games = 0, points = 0;
    for (size_t i = 0; i < count; i++) {
        games += results[i].games;
        points += results[i].points;
        rating.extrapolated |= results[i].extrapolated && results[i].games > 0;
    }
    if (games == 0)
        return rating;
    struct estimate score = wilson(points / games, games);
    rating.status = points == 0       ? RATING_BELOW_LADDER
                    : points == games ? RATING_ABOVE_LADDER
                                      : RATING_ESTIMATED;
    rating.elo = rating_for_score(results, count, score.value);
    rating.lower = rating_for_score(results, count, score.lower);
    rating.upper = rating_for_score(results, count, score.upper);
    return rating;
}

void emit_elo(struct str *out, const char *key, double elo)
{
    emit_double(out, key, round(100 * elo) / 100);
}

void rating_emit(struct str *out, const char *key, struct rating rating)
{
    static const char *const statuses[] = {"unrated", "estimated", "below_ladder", "above_ladder"};
    emit_open(out, key, '{');
    emit_string(out, "status", statuses[rating.status]);
    emit_elo(out, "elo", rating.elo);
    emit_elo(out, "lower", rating.lower);
    emit_elo(out, "upper", rating.upper);
    emit_bool(out, "extrapolated", rating.extrapolated);
    emit_close(out, '}');
}
