#include "stats/estimate.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"

static const double Z = 1.96;

void cluster_sums_add(struct cluster_sums *tally, double value)
{
    if (isnan(value))
        return;
    tally->count++;
    tally->size++;
    tally->sum += value;
    tally->total += value;
}

void cluster_sums_end_cluster(struct cluster_sums *tally)
{
    tally->clusters += tally->size > 0;
    tally->size_size += tally->size * tally->size;
    tally->size_total += tally->size * tally->total;
    tally->total_total += tally->total * tally->total;
    tally->size = tally->total = 0;
}

double cluster_sums_average(const struct cluster_sums *tally)
{
    return tally->count > 0 ? tally->sum / tally->count : NAN;
}

/* G / (G - 1) * sum over clusters of (total - mean * size)^2 / n^2 */
static double variance_of_mean(const struct cluster_sums *t)
{
    double mean = cluster_sums_average(t);
    double squares = fmax(0, t->total_total - 2 * mean * t->size_total + mean * mean * t->size_size);
    return t->clusters > 1 ? t->clusters / (t->clusters - 1) * squares / (t->count * t->count) : NAN;
}

struct estimate wilson(double rate, double count)
{
    double pull = Z * Z / count;
    double centre = rate + pull / 2, reach = sqrt(pull * (rate * (1 - rate) + pull / 4));
    return (struct estimate){rate, rate == 0 ? 0 : (centre - reach) / (1 + pull),
                             rate == 1 ? 1 : (centre + reach) / (1 + pull)};
}

struct estimate cluster_sums_rate(const struct cluster_sums *tally)
{
    double n = tally->count, rate = cluster_sums_average(tally);
    /* With one cluster, or one outcome, the data cannot show how alike a cluster is: assume wholly. */
    double design_effect = tally->size_size / n;
    if (tally->clusters > 1 && rate > 0 && rate < 1)
        design_effect = fmax(1, variance_of_mean(tally) * (n - 1) / (rate * (1 - rate)));
    return wilson(rate, n / design_effect);
}

struct estimate normal_estimate(double value, double variance)
{
    double reach = Z * sqrt(variance);
    return (struct estimate){value, value - reach, value + reach};
}

struct estimate cluster_sums_mean(const struct cluster_sums *tally)
{
    return normal_estimate(cluster_sums_average(tally), variance_of_mean(tally));
}

/* Hoare's selection: puts in place `wanted` what a sort would, with nothing greater before it and nothing
 * less after it. */
static double select_value(double *values, long count, long wanted)
{
    struct rng rng = {0};
    for (long low = 0, high = count - 1; low < high;) {
        double pivot = values[low + rng_below(&rng, high - low + 1)];
        long left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double held = values[left];
                values[left++] = values[right];
                values[right--] = held;
            }
        }
        low = wanted > right ? left : low;
        high = wanted < left ? right : high;
    }
    return values[wanted];
}

double quantile(double *values, size_t count, double share)
{
    if (!count)
        return NAN;
    double place = share * (double)(count - 1);
    size_t index = (size_t)floor(place);
    double below = select_value(values, (long)count, (long)index), above = values[(size_t)ceil(place)];
    for (size_t i = index + 1; i < count; i++)
        above = MIN(above, values[i]);
    return below + (place - floor(place)) * (above - below);
}
