/* Tests stats/estimate.h against published values, and checks the intervals' coverage by simulation. */
#include "base/hash.h"
#include "check.h"
#include "stats/estimate.h"

/* Makes clusters of `size` observations. The first `hits` clusters are all ones, and the rest all zeros. */
static struct cluster_sums uniform_clusters(int hits, int clusters, int size)
{
    struct cluster_sums sums = {0};
    for (int cluster = 0; cluster < clusters; cluster++) {
        for (int i = 0; i < size; i++)
            cluster_sums_add(&sums, cluster < hits);
        cluster_sums_end_cluster(&sums);
    }
    return sums;
}

/* The bounds are those of statsmodels: proportion_confint(hits, count, method="wilson"). */
static void clusters_of_one_give_wilsons_interval(void)
{
    static const struct {
        int hits, count;
        double lower, upper;
    } cases[] = {
        {81, 263, 0.2553, 0.3662}, {15, 148, 0.0624, 0.1605}, {0, 20, 0, 0.1611}, {1, 29, 0.0061, 0.1718}};
    for (int i = 0; i < 4; i++) {
        struct cluster_sums sums = uniform_clusters(cases[i].hits, cases[i].count, 1);
        CHECK_NEAR(cluster_sums_rate(&sums).lower, cases[i].lower, 5e-5);
        CHECK_NEAR(cluster_sums_rate(&sums).upper, cases[i].upper, 5e-5);
    }
}

static void copies_within_a_cluster_do_not_narrow_the_interval(void)
{
    struct cluster_sums some = uniform_clusters(81, 263, 50), none = uniform_clusters(0, 20, 50);
    CHECK_NEAR(cluster_sums_rate(&some).lower, 0.2553, 2e-4);
    CHECK_NEAR(cluster_sums_rate(&some).upper, 0.3662, 2e-4);
    CHECK_NEAR(cluster_sums_rate(&none).upper, 0.1611, 5e-5);
}

/* Each game has its own success rate, 0.05 or 0.55, so the true mean is 0.3. Intervals that ignored the
 * clusters would cover it only about 80% of the time. */
static void intervals_cover_the_truth_95_times_in_100(void)
{
    enum { TRIALS = 4000, GAMES = 100 };
    struct rng rng = {2026};
    double rates = 0, means = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct cluster_sums sums = {0};
        for (int game = 0; game < GAMES; game++) {
            double chance = rng_below(&rng, 2) ? 0.05 : 0.55;
            for (int left = 1 + (int)rng_below(&rng, 8); left > 0; left--)
                cluster_sums_add(&sums, rng_uniform(&rng) < chance);
            cluster_sums_end_cluster(&sums);
        }
        struct estimate rate = cluster_sums_rate(&sums), mean = cluster_sums_mean(&sums);
        rates += rate.lower <= 0.3 && 0.3 <= rate.upper;
        means += mean.lower <= 0.3 && 0.3 <= mean.upper;
    }
    CHECK_NEAR(rates / TRIALS, 0.95, 0.015);
    CHECK_NEAR(means / TRIALS, 0.95, 0.015);
}

/* Each value is its rank, divided by `ties` and rounded down, so the quantiles are known without a sort. */
static void quantiles_of_shuffled_values_are_exact(void)
{
    struct rng rng = {1};
    for (int round = 0; round < 5000; round++) {
        double values[60], q = (double)rng_below(&rng, 21) / 20;
        int count = 1 + (int)rng_below(&rng, 60), ties = 1 + (int)rng_below(&rng, 8);
        for (int i = 0; i < count; i++) {
            int other = (int)rng_below(&rng, i + 1);
            values[i] = other < i ? values[other] : 0;
            values[other] = floor((double)i / ties);
        }
        double position = q * (count - 1);
        double below = floor(floor(position) / ties), above = floor(ceil(position) / ties);
        CHECK_NEAR(quantile(values, count, q), below + (position - floor(position)) * (above - below), 1e-12);
    }
    CHECK(isnan(quantile(NULL, 0, 0.5)));
}

int main(void)
{
    RUN(clusters_of_one_give_wilsons_interval);
    RUN(copies_within_a_cluster_do_not_narrow_the_interval);
    RUN(intervals_cover_the_truth_95_times_in_100);
    RUN(quantiles_of_shuffled_values_are_exact);
    return tests_status();
}
