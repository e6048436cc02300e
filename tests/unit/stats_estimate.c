#include "base/hash.h"
#include "check.h"
#include "stats/estimate.h"

/* `hits` of `clusters` are all ones, and the others all zeros. */
static struct cluster_sums alike(int hits, int clusters, int size)
{
    struct cluster_sums tally = {0};
    for (int cluster = 0; cluster < clusters; cluster++) {
        for (int i = 0; i < size; i++)
            cluster_sums_add(&tally, cluster < hits);
        cluster_sums_end_cluster(&tally);
    }
    return tally;
}

/* The bounds are those of statsmodels: proportion_confint(hits, count, method="wilson"). */
static void lone_observations_give_wilsons_interval(void)
{
    static const struct {
        int hits, count;
        double lower, upper;
    } cases[] = {
        {81, 263, 0.2553, 0.3662}, {15, 148, 0.0624, 0.1605}, {0, 20, 0, 0.1611}, {1, 29, 0.0061, 0.1718}};
    for (int i = 0; i < 4; i++) {
        struct cluster_sums tally = alike(cases[i].hits, cases[i].count, 1);
        CHECK_NEAR(cluster_sums_rate(&tally).lower, cases[i].lower, 5e-5);
        CHECK_NEAR(cluster_sums_rate(&tally).upper, cases[i].upper, 5e-5);
    }
}

static void copies_within_a_cluster_add_no_certainty(void)
{
    struct cluster_sums some = alike(81, 263, 50), none = alike(0, 20, 50);
    CHECK_NEAR(cluster_sums_rate(&some).lower, 0.2553, 2e-4);
    CHECK_NEAR(cluster_sums_rate(&some).upper, 0.3662, 2e-4);
    CHECK_NEAR(cluster_sums_rate(&none).upper, 0.1611, 5e-5);
}

/* Each game has its own chance, 0.05 or 0.55. Intervals that ignored games would cover about 80%. */
static void intervals_cover_the_truth_95_times_in_100(void)
{
    enum { TRIALS = 4000, GAMES = 100 };
    struct rng rng = {2026};
    double rates = 0, means = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct cluster_sums tally = {0};
        for (int game = 0; game < GAMES; game++) {
            double chance = rng_below(&rng, 2) ? 0.05 : 0.55;
            for (int left = 1 + (int)rng_below(&rng, 8); left > 0; left--)
                cluster_sums_add(&tally, rng_uniform(&rng) < chance);
            cluster_sums_end_cluster(&tally);
        }
        struct estimate rate = cluster_sums_rate(&tally), mean = cluster_sums_mean(&tally);
        rates += rate.lower <= 0.3 && 0.3 <= rate.upper;
        means += mean.lower <= 0.3 && 0.3 <= mean.upper;
    }
    CHECK_NEAR(rates / TRIALS, 0.95, 0.015);
    CHECK_NEAR(means / TRIALS, 0.95, 0.015);
}

/* Each value is its rank, divided by `ties` and rounded down, so the quantiles are known without a sort. */
static void quantiles_need_no_order(void)
{
    struct rng rng = {1};
    for (int round = 0; round < 5000; round++) {
        double values[60], share = (double)rng_below(&rng, 21) / 20;
        int count = 1 + (int)rng_below(&rng, 60), ties = 1 + (int)rng_below(&rng, 8);
        for (int i = 0; i < count; i++) {
            int other = (int)rng_below(&rng, i + 1);
            values[i] = other < i ? values[other] : 0;
            values[other] = floor((double)i / ties);
        }
        double place = share * (count - 1);
        double below = floor(floor(place) / ties), above = floor(ceil(place) / ties);
        CHECK_NEAR(quantile(values, count, share), below + (place - floor(place)) * (above - below), 1e-12);
    }
    CHECK(isnan(quantile(NULL, 0, 0.5)));
}

int main(void)
{
    RUN(lone_observations_give_wilsons_interval);
    RUN(copies_within_a_cluster_add_no_certainty);
    RUN(intervals_cover_the_truth_95_times_in_100);
    RUN(quantiles_need_no_order);
    return tests_status();
}
