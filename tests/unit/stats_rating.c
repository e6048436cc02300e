/* Tests stats/performance_rating.h against known values, and checks its interval's coverage by simulation. */
#include "base/hash.h"
#include "check.h"
#include "stats/performance_rating.h"

static void a_zero_or_perfect_score_has_one_bound(void)
{
    struct rating none = performance_rating(&(struct rated_games){1320, 20, 0, false}, 1);
    CHECK(none.status == RATING_BELOW_LADDER && isnan(none.elo) && isnan(none.lower));
    CHECK_NEAR(none.upper, 1033.39, 0.005);
    struct rating all = performance_rating(&(struct rated_games){1320, 20, 20, false}, 1);
    CHECK(all.status == RATING_ABOVE_LADDER && isnan(all.elo) && isnan(all.upper));
    CHECK_NEAR(all.lower, 1320 + (1320 - 1033.39), 0.005);
    struct rating no_games = performance_rating(&(struct rated_games){1320, 0, 0, true}, 1);
    CHECK(no_games.status == RATING_UNRATED && isnan(no_games.elo) && isnan(no_games.upper) &&
          !no_games.extrapolated);
}

/* The results are those of the ChessLLM paper (arXiv 2501.17186). */
static void three_opponents_give_one_rating(void)
{
    struct rated_games results[] = {
        {1395, 100, 66, false}, {1505, 100, 59.5, false}, {1645, 100, 30.5, false}};
    CHECK_NEAR(performance_rating(results, 3).elo, 1529.68, 0.005);
}

/* Odds of 1 to 10 are 400 points. */
static void a_rating_can_be_negative(void)
{
    CHECK_NEAR(performance_rating(&(struct rated_games){100, 11, 1, true}, 1).elo, -300, 1e-6);
}

struct scenario {
    const char *name;
    int games, opponents; /* each opponent is met `games` times */
    double ratings[3];
    double draws; /* the draw rate between equals; it falls with the weaker side's expected score */
    double min_coverage, max_coverage;
};

/* Returns the fraction of simulated players whose interval contains their true rating, which is uniform from
 * 1300 to 1700. */
static double coverage(const struct scenario *scenario)
{
    enum { RUNS = 10000 };
    struct rng rng = {2026};
    double covered = 0;
    for (int run = 0; run < RUNS; run++) {
        double truth = 1300 + 400 * rng_uniform(&rng);
        struct rated_games results[3];
        for (int i = 0; i < scenario->opponents; i++) {
            double odds = exp((truth - scenario->ratings[i]) * M_LN10 / 400), score = odds / (1 + odds);
            double draw = 2 * scenario->draws * fmin(score, 1 - score), points = 0;
            for (int game = 0; game < scenario->games; game++) {
                double uniform = rng_uniform(&rng);
                points += uniform < draw ? 0.5 : uniform < score + draw / 2;
            }
            results[i] = (struct rated_games){scenario->ratings[i], scenario->games, points, false};
        }
        struct rating rating = performance_rating(results, scenario->opponents);
        covered += (rating.status == RATING_BELOW_LADDER || rating.lower <= truth) &&
                   (rating.status == RATING_ABOVE_LADDER || truth <= rating.upper);
    }
    return covered / RUNS;
}

/* Wilson's interval assumes only wins and losses, at one fixed probability. Draws and unequal opponents make
 * the true variance smaller, so the coverage may be above 95%, but must not be below. */
static void intervals_cover_the_truth_95_times_in_100(void)
{
    static const struct scenario scenarios[] = {
        {"20 games against 1500", 20, 1, {1500}, 0, 0.94, 0.96},
        {"200 games against 1500", 200, 1, {1500}, 0, 0.94, 0.96},
        {"20 each against 1350, 1500, 1650", 20, 3, {1350, 1500, 1650}, 0, 0.95, 0.97},
        {"20 each against 1100, 1500, 1900", 20, 3, {1100, 1500, 1900}, 0, 0.95, 0.995},
        {"200 games against 1500, 10% draws", 200, 1, {1500}, 0.1, 0.95, 0.97},
        {"200 games against 1500, 40% draws", 200, 1, {1500}, 0.4, 0.95, 0.99},
    };
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        double covered = coverage(&scenarios[i]);
        printf("# %s: %.1f%%\n", scenarios[i].name, 100 * covered);
        CHECK(covered >= scenarios[i].min_coverage && covered <= scenarios[i].max_coverage);
    }
}

int main(void)
{
    RUN(a_zero_or_perfect_score_has_one_bound);
    RUN(three_opponents_give_one_rating);
    RUN(a_rating_can_be_negative);
    RUN(intervals_cover_the_truth_95_times_in_100);
    return tests_status();
}
