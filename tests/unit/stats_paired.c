/* Tests stats/paired.h against known values, and checks the intervals' coverage by simulation. */
#include "base/hash.h"
#include "check.h"
#include "compare/compare_kind.h"
#include "report/games.h"

enum { MAX_PAIRS = 1000 };

/* The values are scipy's: stats.t.isf(alpha / 2, degrees). */
static void students_t_matches_scipy(void)
{
    CHECK_NEAR(student_t(1, 0.05), 12.706205, 1e-5);
    CHECK_NEAR(student_t(2, 0.05), 4.302653, 1e-5);
    CHECK_NEAR(student_t(5, 0.05), 2.570582, 1e-5);
    CHECK_NEAR(student_t(30, 0.001), 3.645959, 1e-5);
    CHECK_NEAR(student_t(10000000, 0.05), 1.959964, 1e-4);
}

/* B is right in `wins` of 100 positions, and A in none. McNemar's exact p is 0.125 for 4, and 0.008 for 8. */
static struct estimate one_sided_wins(int wins)
{
    struct paired_sample pairs[100];
    for (int i = 0; i < 100; i++)
        pairs[i] = (struct paired_sample){i, {{0, 1}, {i < wins, 1}}};
    return difference_of_rates(pairs, 100, 0.05).difference;
}

static void a_few_wins_are_not_significant(void)
{
    CHECK(one_sided_wins(0).lower < -0.02 && one_sided_wins(0).upper > 0.02);
    CHECK(one_sided_wins(4).lower < 0);
    CHECK(one_sided_wins(8).lower > 0);
    CHECK_NEAR(one_sided_wins(100).upper, 1, 0);
}

static void five_clusters_get_no_interval(void)
{
    struct paired_sample pairs[60];
    for (int i = 0; i < 60; i++)
        pairs[i] = (struct paired_sample){i / 10, {{0, 1}, {1, 1}}};
    CHECK(isnan(difference_of_rates(pairs, 50, 0.05).difference.lower));
    CHECK(isnan(difference_of_means(pairs, 50, 0.05).difference.lower));
    CHECK(isnan(difference_of_quantiles(pairs, 50, 0.5, 0.05).difference.lower));
    CHECK(difference_of_rates(pairs, 60, 0.05).difference.lower > 0);
    CHECK(difference_of_means(pairs, 60, 0.05).difference.lower > 0);
    CHECK(difference_of_quantiles(pairs, 60, 0.5, 0.05).difference.lower > 0);
}

/* Writes the pairs of one random cluster to `out`, and returns their number. */
typedef int cluster_generator(struct rng *rng, struct paired_sample *out);

/* A is right 30% of the time. B is right 10% or 70% of the time, depending on the game, so 40% overall. One
 * random number decides both outcomes, which correlates them. */
static int common_rate(struct rng *rng, struct paired_sample *out)
{
    int size = 1 + (int)rng_below(rng, 8);
    double chance = rng_below(rng, 2) ? 0.1 : 0.7;
    for (int i = 0; i < size; i++) {
        double draw = rng_uniform(rng);
        out[i] = (struct paired_sample){.of = {{draw < 0.3, 1}, {draw < chance, 1}}};
    }
    return size;
}

static int rare_rate(struct rng *rng, struct paired_sample *out)
{
    for (int i = 0; i < 4; i++)
        out[i] = (struct paired_sample){.of = {{rng_uniform(rng) < 0.01, 1}, {rng_uniform(rng) < 0.04, 1}}};
    return 4;
}

/* Exponential regrets, with a scale for each game. B's mean is twice A's, and half the time both runs use the
 * same random number. */
static int regrets(struct rng *rng, struct paired_sample *out)
{
    double scale = rng_below(rng, 2) ? 50 : 150;
    for (int i = 0; i < 4; i++) {
        double a = -scale * log(1 - rng_uniform(rng)), other = -scale * log(1 - rng_uniform(rng));
        out[i] = (struct paired_sample){.of = {{a, 1}, {2 * (rng_below(rng, 2) ? a : other), 1}}};
    }
    return 4;
}

static double points(struct rng *rng, double win, double draw)
{
    double value = rng_uniform(rng);
    return value < win ? 1 : value < win + draw ? 0.5 : 0;
}

/* A's expected score is 0.3 in every opening. B's is 0.2 or 0.8, and the same in both games of an opening. */
static int game_pair(struct rng *rng, struct paired_sample *out)
{
    double win = rng_below(rng, 2) ? 0.1 : 0.7;
    for (int i = 0; i < 2; i++)
        out[i] = (struct paired_sample){.of = {{points(rng, 0.2, 0.2), 1}, {points(rng, win, 0.2), 1}}};
    return 2;
}

/* A game goes on to its first illegal move, so the runs have different numbers of turns. */
static int legality(struct rng *rng, struct paired_sample *out)
{
    for (int i = 0; i < 4; i++) {
        double legal = 0;
        while (rng_uniform(rng) < (i % 2 ? 0.8 : 0.6))
            legal++;
        out[i / 2].of[i % 2] = (struct sum_count){legal, legal + 1};
    }
    return 2;
}

/* Against an anchor of 1500, A's score of 0.3 and B's of 0.5 are 400 * log10(7 / 3) apart. */
static struct difference difference_of_ratings(const struct paired_sample *pairs, size_t count, double alpha)
{
    static struct compared_item samples[MAX_PAIRS];
    for (size_t i = 0; i < count; i++)
        samples[i].opponent_rating = 1500;
    struct difference all[GAME_METRICS] = {[RATING] = difference_of_rates(pairs, count, alpha)};
    compare_games.rescale(all, samples, samples, count);
    return all[RATING];
}

static struct difference difference_of_medians(const struct paired_sample *pairs, size_t count, double alpha)
{
    return difference_of_quantiles(pairs, count, 0.5, alpha);
}

/* Returns the fraction of simulated data sets whose 95% interval contains `truth`. */
static double coverage(const char *name,
                       struct difference (*compare)(const struct paired_sample *, size_t, double),
                       cluster_generator *generate, int clusters, double truth, int trials)
{
    struct rng rng = {2026};
    double covered = 0;
    for (int trial = 0; trial < trials; trial++) {
        struct paired_sample pairs[MAX_PAIRS];
        int count = 0;
        for (int cluster = 0; cluster < clusters; cluster++)
            for (int size = generate(&rng, pairs + count); size > 0; size--)
                pairs[count++].cluster = cluster;
        struct estimate difference = compare(pairs, count, 0.05).difference;
        covered += difference.lower <= truth && truth <= difference.upper;
    }
    printf("# %s, %d clusters: %.1f%% of %d\n", name, clusters, 100 * covered / trials, trials);
    return covered / trials;
}

static void intervals_cover_the_truth_95_times_in_100(void)
{
    const double median = 57.3368; /* of A's regrets: the root of exp(-x / 50) + exp(-x / 150) = 1 */
    for (int games = 25; games <= 100; games *= 4) {
        CHECK_NEAR(coverage("common rate", difference_of_rates, common_rate, games, 0.1, 4000), 0.95, 0.015);
        CHECK_NEAR(coverage("rare rate", difference_of_rates, rare_rate, games, 0.03, 4000), 0.965, 0.025);
        CHECK_NEAR(coverage("mean regret", difference_of_means, regrets, games, 100, 4000), 0.95, 0.025);
        CHECK_NEAR(coverage("median regret", difference_of_medians, regrets, games, median, 400), 0.95, 0.03);
    }
    for (int pairs = 10; pairs <= 100; pairs *= 10) {
        CHECK_NEAR(coverage("score", difference_of_rates, game_pair, pairs, 0.2, 4000), 0.96, 0.02);
        CHECK_NEAR(coverage("rating", difference_of_ratings, game_pair, pairs, 147.19, 4000), 0.96, 0.02);
        CHECK_NEAR(coverage("legality", difference_of_rates, legality, pairs, 0.2, 4000), 0.96, 0.02);
    }
}

static int equal_regrets(struct rng *rng, struct paired_sample *out)
{
    int size = regrets(rng, out);
    for (int i = 0; i < size; i++)
        out[i].of[1].sum /= 2;
    return size;
}

static void coverage_holds_at_the_minimum_number_of_clusters(void)
{
    CHECK(coverage("equal means", difference_of_means, equal_regrets, MIN_CLUSTERS, 0, 4000) > 0.94);
    CHECK(coverage("equal medians", difference_of_medians, equal_regrets, MIN_CLUSTERS, 0, 400) > 0.93);
}

int main(void)
{
    RUN(students_t_matches_scipy);
    RUN(a_few_wins_are_not_significant);
    RUN(five_clusters_get_no_interval);
    RUN(intervals_cover_the_truth_95_times_in_100);
    RUN(coverage_holds_at_the_minimum_number_of_clusters);
    return tests_status();
}
