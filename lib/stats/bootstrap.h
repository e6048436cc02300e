/* Cluster bootstrap of several means over the same observations.
 *
 * Each resample draws G whole clusters, with replacement, from the G that were observed. All K columns use
 * the same draws, so the difference of two columns is a paired comparison. The seed is fixed, so the same
 * data gives the same intervals. */
#pragma once

#include "stats/estimate.h"

struct bootstrap {
    int columns;     /* K */
    double *means;   /* (1 + RESAMPLES, K): row 0 has the data's means, and each other row a resample's */
    size_t clusters; /* G */
};

/* `sums` (G,K) has each cluster's total in each column, and `sizes` (G) its number of observations. The
 * caller frees the result's `means`. */
struct bootstrap bootstrap_means(const double *sums, const double *sizes, size_t clusters, int columns);

/* Returns mean(column) - mean(other), or mean(column) alone if `other` is negative. The 95% interval is the
 * percentile interval of the resamples. Its bounds are NAN with fewer than MIN_CLUSTERS clusters. */
struct estimate bootstrap_estimate(const struct bootstrap *b, int column, int other);
