/* A paired bootstrap of several means over the same observations, which come in clusters. */
#pragma once

#include "stats/estimate.h"

struct bootstrap {
    int columns;
    double *means; /* (1 + resamples, columns): of the data, then of each resample */
    size_t clusters;
};

/* sums is (clusters, columns), and `sizes` counts each cluster's observations. The caller frees `means`. */
struct bootstrap bootstrap_means(const double *sums, const double *sizes, size_t clusters, int columns);

/* A column's mean, less that of `other` unless that is negative, with its 95% percentile interval. */
struct estimate bootstrap_estimate(const struct bootstrap *b, int column, int other);
