#include "stats/estimate.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"

static const double Z = 1.96; /* the standard normal's 97.5th percentile */

void cluster_sums_add(struct cluster_sums *sums, double value)
{
    if (isnan(value))
        return;
    sums->count++;
    sums->open_count++;
    sums->sum += value;
    sums->open_sum += value;
}

void cluster_sums_end_cluster(struct cluster_sums *sums)
{
    sums->clusters += sums->open_count > 0;
    sums->sum_nn += sums->open_count * sums->open_count;
    sums->sum_nt += sums->open_count * sums->open_sum;
    sums->sum_tt += sums->open_sum * sums->open_sum;
    sums->open_count = sums->open_sum = 0;
}

double cluster_sums_average(const struct cluster_sums *sums)
{
    return sums->count > 0 ? sums->sum / sums->count : NAN;
}

/* The cluster-robust variance v of the header, with its square expanded into the running sums. */
static double variance_of_mean(const struct cluster_sums *sums)
{
    double mean = cluster_sums_average(sums);
    double squares = fmax(0, sums->sum_tt - 2 * mean * sums->sum_nt + mean * mean * sums->sum_nn);
    return sums->clusters > 1 ? sums->clusters / (sums->clusters - 1) * squares / (sums->count * sums->count)
                              : NAN;
}

struct estimate wilson(double rate, double count)
{
    double z2_over_n = Z * Z / count;
    double centre = rate + z2_over_n / 2, half_width = sqrt(z2_over_n * (rate * (1 - rate) + z2_over_n / 4));
    return (struct estimate){rate, rate == 0 ? 0 : (centre - half_width) / (1 + z2_over_n),
                             rate == 1 ? 1 : (centre + half_width) / (1 + z2_over_n)};
}

struct estimate cluster_sums_rate(const struct cluster_sums *sums)
{
    double n = sums->count, rate = cluster_sums_average(sums);
    /* With one cluster, or only one outcome, the data cannot show the correlation within a cluster. The worst
     * case is then assumed: a cluster's observations are all equal. */
    double design_effect = sums->sum_nn / n;
    if (sums->clusters > 1 && rate > 0 && rate < 1)
        design_effect = fmax(1, variance_of_mean(sums) * (n - 1) / (rate * (1 - rate)));
    return wilson(rate, n / design_effect);
}

struct estimate normal_estimate(double value, double variance)
{
    double half_width = Z * sqrt(variance);
    return (struct estimate){value, value - half_width, value + half_width};
}

struct estimate cluster_sums_mean(const struct cluster_sums *sums)
{
    return normal_estimate(cluster_sums_average(sums), variance_of_mean(sums));
}

/* Hoare's quickselect. It returns the value that a sort would put at index `wanted`, and moves it there, with
 * nothing greater before it and nothing less after it. */
static double quickselect(double *values, long count, long wanted)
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
                double swapped = values[left];
                values[left++] = values[right];
                values[right--] = swapped;
            }
        }
        low = wanted > right ? left : low;
        high = wanted < left ? right : high;
    }
    return values[wanted];
}

double quantile(double *values, size_t count, double q)
{
    if (!count)
        return NAN;
    double position = q * (double)(count - 1);
    size_t index = (size_t)floor(position);
    double below = quickselect(values, (long)count, (long)index), above = values[(size_t)ceil(position)];
    /* The next value in sorted order is the least of those after `index`. */
    for (size_t i = index + 1; i < count; i++)
        above = MIN(above, values[i]);
    return below + (position - floor(position)) * (above - below);
}
