#include "report/stats.h"

#include <math.h>
#include <stdlib.h>

static const double Z = 1.96;

void tally_add(struct tally *tally, double value)
{
    if (isnan(value))
        return;
    tally->count++;
    tally->size++;
    tally->sum += value;
    tally->total += value;
}

void tally_end_cluster(struct tally *tally)
{
    tally->clusters += tally->size > 0;
    tally->size_size += tally->size * tally->size;
    tally->size_total += tally->size * tally->total;
    tally->total_total += tally->total * tally->total;
    tally->size = tally->total = 0;
}

double tally_average(const struct tally *tally)
{
    return tally->count > 0 ? tally->sum / tally->count : NAN;
}

/* G / (G - 1) * sum over clusters of (total - mean * size)^2 / n^2 */
static double variance_of_mean(const struct tally *t)
{
    double mean = tally_average(t);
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

struct estimate tally_rate(const struct tally *tally)
{
    double n = tally->count, rate = tally_average(tally);
    /* With one cluster, or one outcome, the data cannot show how alike a cluster is: assume wholly. */
    double design_effect = tally->size_size / n;
    if (tally->clusters > 1 && rate > 0 && rate < 1)
        design_effect = fmax(1, variance_of_mean(tally) * (n - 1) / (rate * (1 - rate)));
    return wilson(rate, n / design_effect);
}

struct estimate tally_mean(const struct tally *tally)
{
    double mean = tally_average(tally), reach = Z * sqrt(variance_of_mean(tally));
    return (struct estimate){mean, mean - reach, mean + reach};
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
}

double quantile(const double *sorted, size_t count, double share)
{
    if (!count)
        return NAN;
    double place = share * (double)(count - 1);
    double below = sorted[(size_t)floor(place)], above = sorted[(size_t)ceil(place)];
    return below + (place - floor(place)) * (above - below);
}
