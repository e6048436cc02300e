/* The difference B - A between two runs that met the same things, which come in clusters.
 * docs/compare.md has the formulas. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/estimate.h"

/* Five clusters all favour one of two equal runs once in 16 times, so fewer than this get no interval. */
enum { MIN_CLUSTERS = 6 };
enum { RESAMPLES = 2000 }; /* of a bootstrap */

/* What a position or a game adds to a mean: one value and 1, say, or its legal answers and all its answers.
 */
struct sum_count {
    double sum, count;
};

struct paired_sample {
    uint64_t cluster; /* couples of one cluster must be neighbours */
    struct sum_count of[2];
};

struct difference {
    double of[2];               /* each run's figure; NAN if it has none */
    struct estimate difference; /* whose interval misses the truth with the chance `miss` */
    long clusters;              /* of the run that has the fewer */
};

struct difference difference_of_means(const struct paired_sample *pairs, size_t count, double miss);
struct difference difference_of_rates(const struct paired_sample *pairs, size_t count,
                                      double miss); /* each within 0..1 */
struct difference difference_of_totals(const struct paired_sample *pairs, size_t count,
                                       double miss); /* of the sums */

/* By a seeded bootstrap of the clusters. Every share must have a count of 1. */
struct difference difference_of_quantiles(const struct paired_sample *pairs, size_t count, double at,
                                          double miss);

/* The t for which Student's distribution has `miss` beyond -t and t together. */
double student_t(long degrees, double miss);
