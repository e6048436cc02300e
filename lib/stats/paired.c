#include "stats/paired.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

enum { MAX_DEGREES = 100000 };

/* P(|T| < sqrt(degrees) * tan(angle)), by Abramowitz and Stegun 26.7.3 and 26.7.4. */
static double student_within(long degrees, double angle)
{
    bool odd = degrees % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (long power = odd; power < degrees - 1; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_t(long degrees, double miss)
{
    degrees = MIN(degrees, MAX_DEGREES);
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(student_within(degrees, middle) < 1 - miss ? &low : &high) = middle;
    }
    return sqrt((double)degrees) * tan(low);
}

static bool ends_cluster(const struct paired_sample *pairs, size_t count, size_t i)
{
    return i + 1 == count || pairs[i + 1].cluster != pairs[i].cluster;
}

/* Sums up the clusters, and returns their number. */
static size_t sum_clusters(const struct paired_sample *pairs, size_t count, struct paired_sample *clusters)
{
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        for (int run = 0; run < 2; run++) {
            clusters[done].of[run].sum += pairs[i].of[run].sum;
            clusters[done].of[run].count += pairs[i].of[run].count;
        }
        done += ends_cluster(pairs, count, i);
    }
    return done;
}

static struct difference difference_of_clusters(const struct paired_sample *clusters, size_t count,
                                                double miss)
{
    struct sum_count all[2] = {0};
    long filled[2] = {0};
    for (size_t i = 0; i < count; i++)
        for (int run = 0; run < 2; run++) {
            all[run].sum += clusters[i].of[run].sum;
            all[run].count += clusters[i].of[run].count;
            filled[run] += clusters[i].of[run].count > 0;
        }
    struct difference c = {.of = {all[0].sum / all[0].count, all[1].sum / all[1].count},
                           .clusters = MIN(filled[0], filled[1])};
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double pull[2];
        for (int run = 0; run < 2; run++)
            pull[run] = (clusters[i].of[run].sum - c.of[run] * clusters[i].of[run].count) / all[run].count;
        squares += (pull[1] - pull[0]) * (pull[1] - pull[0]);
    }
    double difference = c.of[1] - c.of[0], reach = NAN;
    if (c.clusters >= MIN_CLUSTERS)
        reach =
            student_t(c.clusters - 1, miss) * sqrt(squares * (double)c.clusters / (double)(c.clusters - 1));
    c.difference = (struct estimate){difference, difference - reach, difference + reach};
    return c;
}

static struct difference difference_of_sums(const struct paired_sample *pairs, size_t count, double miss,
                                            bool rates)
{
    struct paired_sample *clusters = xcalloc(count + 2, sizeof *clusters);
    count = sum_clusters(pairs, count, clusters);
    struct difference c = difference_of_clusters(clusters, count, miss);
    if (rates && c.clusters >= MIN_CLUSTERS) {
        /* Bonett and Price: an imagined win for each run keeps a handful of real ones from looking certain.
         */
        clusters[count++] = (struct paired_sample){.of = {{1, 1}, {0, 1}}};
        clusters[count++] = (struct paired_sample){.of = {{0, 1}, {1, 1}}};
        struct estimate padded = difference_of_clusters(clusters, count, miss).difference;
        c.difference.lower = fmax(-1, fmin(padded.lower, c.difference.value));
        c.difference.upper = fmin(1, fmax(padded.upper, c.difference.value));
    }
    free(clusters);
    return c;
}

struct difference difference_of_means(const struct paired_sample *pairs, size_t count, double miss)
{
    return difference_of_sums(pairs, count, miss, false);
}

struct difference difference_of_rates(const struct paired_sample *pairs, size_t count, double miss)
{
    return difference_of_sums(pairs, count, miss, true);
}

struct difference difference_of_totals(const struct paired_sample *pairs, size_t count, double miss)
{
    struct paired_sample *scaled = xcalloc(count, sizeof *scaled);
    for (int run = 0; run < 2; run++) {
        bool known = false;
        for (size_t i = 0; i < count; i++)
            known |= pairs[i].of[run].count > 0;
        for (size_t i = 0; i < count; i++) {
            scaled[i].cluster = pairs[i].cluster;
            scaled[i].of[run] = (struct sum_count){pairs[i].of[run].sum * (double)count, known};
        }
    }
    struct difference c = difference_of_means(scaled, count, miss);
    free(scaled);
    return c;
}

struct member {
    double value;
    size_t cluster;
};

static int by_value(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

/* `quantile` of a sample of `total` values, in which each cluster comes `copies` times. */
static double quantile_of_copies(const struct member *sorted, const int *copies, long total, double at)
{
    double place = at * (double)(total - 1), neighbours[2];
    long passed = 0;
    for (int i = 0; i < 2; i++) {
        while (passed + copies[sorted->cluster] <= (long)(i ? ceil(place) : floor(place)))
            passed += copies[sorted++->cluster];
        neighbours[i] = sorted->value;
    }
    return quantile(neighbours, 2, place - floor(place));
}

static void resample(struct difference *c, struct member *const sorted[2], const int *sizes, int *copies,
                     double at, double miss)
{
    double differences[RESAMPLES];
    struct rng rng = {0};
    for (int i = 0; i < RESAMPLES; i++) {
        long total = 0;
        memset(copies, 0, c->clusters * sizeof *copies);
        for (long left = c->clusters; left > 0; left--) {
            uint64_t drawn = rng_below(&rng, c->clusters);
            copies[drawn]++;
            total += sizes[drawn];
        }
        differences[i] = quantile_of_copies(sorted[1], copies, total, at) -
                         quantile_of_copies(sorted[0], copies, total, at);
    }
    c->difference.lower = quantile(differences, RESAMPLES, miss / 2);
    c->difference.upper = quantile(differences, RESAMPLES, 1 - miss / 2);
}

struct difference difference_of_quantiles(const struct paired_sample *pairs, size_t count, double at,
                                          double miss)
{
    struct difference c = {{NAN, NAN}, {NAN, NAN, NAN}, 0};
    if (!count)
        return c;
    struct member *sorted[] = {xcalloc(count, sizeof **sorted), xcalloc(count, sizeof **sorted)};
    int *sizes = xcalloc(count, sizeof *sizes), *copies = xcalloc(count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        for (int run = 0; run < 2; run++)
            sorted[run][i] = (struct member){pairs[i].of[run].sum, c.clusters};
        sizes[c.clusters]++;
        copies[c.clusters] = 1;
        c.clusters += ends_cluster(pairs, count, i);
    }
    for (int run = 0; run < 2; run++) {
        qsort(sorted[run], count, sizeof **sorted, by_value);
        c.of[run] = quantile_of_copies(sorted[run], copies, (long)count, at);
    }
    c.difference.value = c.of[1] - c.of[0];
    if (c.clusters >= MIN_CLUSTERS)
        resample(&c, sorted, sizes, copies, at, miss);
    free(sorted[0]);
    free(sorted[1]);
    free(sizes);
    free(copies);
    return c;
}
