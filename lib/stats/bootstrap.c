#include "stats/bootstrap.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "stats/paired.h"

struct bootstrap bootstrap_means(const double *sums, const double *sizes, size_t clusters, int columns)
{
    struct bootstrap b = {columns, xcalloc(1 + RESAMPLES, columns * sizeof *b.means), clusters};
    struct rng rng = {0};
    for (int i = 0; i <= RESAMPLES; i++) {
        double *means = b.means + (size_t)i * columns, size = 0;
        for (size_t k = 0; k < clusters; k++) {
            size_t drawn = i ? rng_below(&rng, clusters) : k;
            size += sizes[drawn];
            for (int c = 0; c < columns; c++)
                means[c] += sums[drawn * columns + c];
        }
        for (int c = 0; c < columns; c++)
            means[c] /= size;
    }
    return b;
}

struct estimate bootstrap_estimate(const struct bootstrap *b, int column, int other)
{
    double values[1 + RESAMPLES];
    for (int i = 0; i <= RESAMPLES; i++) {
        const double *means = b->means + (size_t)i * b->columns;
        values[i] = means[column] - (other < 0 ? 0 : means[other]);
    }
    if (b->clusters < MIN_CLUSTERS)
        return (struct estimate){values[0], NAN, NAN};
    double lower = quantile(values + 1, RESAMPLES, 0.025);
    return (struct estimate){values[0], lower, quantile(values + 1, RESAMPLES, 0.975)};
}
