/* The difference B - A between two runs that met the same things, which come in clusters.
 * docs/compare.md has the formulas. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/estimate.h"

/* Five clusters all favour one of two equal runs once in 16 times, so fewer than this get no interval. */
enum { FEWEST_CLUSTERS = 6 };
enum { RESAMPLES = 2000 }; /* of a bootstrap */

/* What a position or a game adds to a mean: one value and 1, say, or its legal answers and all its answers.
 */
struct share {
    double sum, count;
};

struct couple {
    uint64_t cluster; /* couples of one cluster must be neighbours */
    struct share of[2];
};

struct contrast {
    double of[2];               /* each run's figure; NAN if it has none */
    struct estimate difference; /* whose interval misses the truth with the chance `miss` */
    long clusters;              /* of the run that has the fewer */
};

struct contrast contrast_means(const struct couple *couples, size_t count, double miss);
struct contrast contrast_rates(const struct couple *couples, size_t count,
                               double miss); /* each within 0..1 */
struct contrast contrast_totals(const struct couple *couples, size_t count, double miss); /* of the sums */

/* By a seeded bootstrap of the clusters. Every share must have a count of 1. */
struct contrast contrast_quantiles(const struct couple *couples, size_t count, double at, double miss);

/* The t for which Student's distribution has `miss` beyond -t and t together. */
double student_t(long degrees, double miss);
