#include "stats/paired.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

enum { MAX_DEGREES = 100000 }; /* beyond this, t is practically the normal value */

/* P(|T| < sqrt(degrees) * tan(angle)), by Abramowitz and Stegun 26.7.3 and 26.7.4. */
static double student_central_probability(long degrees, double angle)
{
    bool odd = degrees % 2;
    double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;
    for (long power = odd; power < degrees - 1; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_t(long degrees, double alpha)
{
    degrees = MIN(degrees, MAX_DEGREES);
    /* Bisection on the angle, whose range is finite. */
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(student_central_probability(degrees, middle) < 1 - alpha ? &low : &high) = middle;
    }
    return sqrt((double)degrees) * tan(low);
}

static bool ends_cluster(const struct paired_sample *pairs, size_t count, size_t i)
{
    return i + 1 == count || pairs[i + 1].cluster != pairs[i].cluster;
}

/* Adds each cluster's pairs into one element of `clusters`, which must be zeroed. Returns their number. */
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

/* The t interval of difference_of_means, from one element for each cluster. */
static struct difference difference_of_clusters(const struct paired_sample *clusters, size_t count,
                                                double alpha)
{
    struct sum_count all[2] = {0};
    long nonempty[2] = {0};
    for (size_t i = 0; i < count; i++)
        for (int run = 0; run < 2; run++) {
            all[run].sum += clusters[i].of[run].sum;
            all[run].count += clusters[i].of[run].count;
            nonempty[run] += clusters[i].of[run].count > 0;
        }
    struct difference result = {.of = {all[0].sum / all[0].count, all[1].sum / all[1].count},
                                .clusters = MIN(nonempty[0], nonempty[1])};
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double u[2];
        for (int run = 0; run < 2; run++)
            u[run] = (clusters[i].of[run].sum - result.of[run] * clusters[i].of[run].count) / all[run].count;
        squares += (u[1] - u[0]) * (u[1] - u[0]);
    }
    double difference = result.of[1] - result.of[0], half_width = NAN;
    if (result.clusters >= MIN_CLUSTERS)
        half_width = student_t(result.clusters - 1, alpha) *
                     sqrt(squares * (double)result.clusters / (double)(result.clusters - 1));
    result.difference = (struct estimate){difference, difference - half_width, difference + half_width};
    return result;
}

static struct difference difference_of_sums(const struct paired_sample *pairs, size_t count, double alpha,
                                            bool rates)
{
    struct paired_sample *clusters = xcalloc(count + 2, sizeof *clusters);
    count = sum_clusters(pairs, count, clusters);
    struct difference result = difference_of_clusters(clusters, count, alpha);
    if (rates && result.clusters >= MIN_CLUSTERS) {
        /* Bonett-Price: add one win for each run. Otherwise four lucky hits against none would look certain.
         * The interval is then widened, if necessary, to contain the unadjusted difference. */
        clusters[count++] = (struct paired_sample){.of = {{1, 1}, {0, 1}}};
        clusters[count++] = (struct paired_sample){.of = {{0, 1}, {1, 1}}};
        struct estimate adjusted = difference_of_clusters(clusters, count, alpha).difference;
        result.difference.lower = fmax(-1, fmin(adjusted.lower, result.difference.value));
        result.difference.upper = fmin(1, fmax(adjusted.upper, result.difference.value));
    }
    free(clusters);
    return result;
}

struct difference difference_of_means(const struct paired_sample *pairs, size_t count, double alpha)
{
    return difference_of_sums(pairs, count, alpha, false);
}

struct difference difference_of_rates(const struct paired_sample *pairs, size_t count, double alpha)
{
    return difference_of_sums(pairs, count, alpha, true);
}

/* A total is the mean of the values after each is multiplied by their number. */
struct difference difference_of_totals(const struct paired_sample *pairs, size_t count, double alpha)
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
    struct difference result = difference_of_means(scaled, count, alpha);
    free(scaled);
    return result;
}

struct clustered_value {
    double value;
    size_t cluster;
};

static int by_value(const void *left, const void *right)
{
    const struct clustered_value *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

/* The q-quantile of a sample in which cluster g occurs copies[g] times, giving `total` values in all. With
 * these weights, a resample needs no sort of its own. */
static double weighted_quantile(const struct clustered_value *sorted, const int *copies, long total, double q)
{
    double position = q * (double)(total - 1), neighbours[2];
    long passed = 0;
    for (int i = 0; i < 2; i++) {
        while (passed + copies[sorted->cluster] <= (long)(i ? ceil(position) : floor(position)))
            passed += copies[sorted++->cluster];
        neighbours[i] = sorted->value;
    }
    return quantile(neighbours, 2, position - floor(position));
}

/* Sets the bounds of `result`. `sizes` has each cluster's number of pairs, and `copies` is scratch space. */
static void bootstrap_interval(struct difference *result, struct clustered_value *const sorted[2],
                               const int *sizes, int *copies, double q, double alpha)
{
    double differences[RESAMPLES];
    struct rng rng = {0};
    for (int i = 0; i < RESAMPLES; i++) {
        long total = 0;
        memset(copies, 0, result->clusters * sizeof *copies);
        for (long left = result->clusters; left > 0; left--) {
            uint64_t drawn = rng_below(&rng, result->clusters);
            copies[drawn]++;
            total += sizes[drawn];
        }
        differences[i] =
            weighted_quantile(sorted[1], copies, total, q) - weighted_quantile(sorted[0], copies, total, q);
    }
    result->difference.lower = quantile(differences, RESAMPLES, alpha / 2);
    result->difference.upper = quantile(differences, RESAMPLES, 1 - alpha / 2);
}

struct difference difference_of_quantiles(const struct paired_sample *pairs, size_t count, double q,
                                          double alpha)
{
    struct difference result = {{NAN, NAN}, {NAN, NAN, NAN}, 0};
    if (!count)
        return result;
    struct clustered_value *sorted[] = {xcalloc(count, sizeof **sorted), xcalloc(count, sizeof **sorted)};
    int *sizes = xcalloc(count, sizeof *sizes), *copies = xcalloc(count, sizeof *copies);
    for (size_t i = 0; i < count; i++) {
        for (int run = 0; run < 2; run++)
            sorted[run][i] = (struct clustered_value){pairs[i].of[run].sum, result.clusters};
        sizes[result.clusters]++;
        copies[result.clusters] = 1;
        result.clusters += ends_cluster(pairs, count, i);
    }
    for (int run = 0; run < 2; run++) {
        qsort(sorted[run], count, sizeof **sorted, by_value);
        result.of[run] = weighted_quantile(sorted[run], copies, (long)count, q);
    }
    result.difference.value = result.of[1] - result.of[0];
    if (result.clusters >= MIN_CLUSTERS)
        bootstrap_interval(&result, sorted, sizes, copies, q, alpha);
    free(sorted[0]);
    free(sorted[1]);
    free(sizes);
    free(copies);
    return result;
}
