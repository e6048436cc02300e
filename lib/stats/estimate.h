/* Estimates with 95% intervals, for observations that come in clusters, as the positions of a game do. */
#pragma once

#include <stddef.h>

struct estimate {
    double value, lower, upper; /* NAN where the data cannot say */
};

/* Zeroed at first. Add the observations of a cluster, end it, and go on to the next. */
struct cluster_sums {
    double count, sum, clusters;
    double size, total;                        /* of the open cluster */
    double size_size, size_total, total_total; /* products, summed over clusters */
};

void cluster_sums_add(struct cluster_sums *tally, double value); /* a NAN is no observation */
void cluster_sums_end_cluster(struct cluster_sums *tally);
double cluster_sums_average(const struct cluster_sums *tally);

struct estimate normal_estimate(double value, double variance);
struct estimate wilson(double rate, double count); /* for independent observations */

/* For zeros and ones: Wilson's interval at the effective sample size. docs/report.md has the formula. */
struct estimate cluster_sums_rate(const struct cluster_sums *tally);

/* The normal interval from the cluster-robust standard error. */
struct estimate cluster_sums_mean(const struct cluster_sums *tally);

/* Linear between neighbours; NAN if there are none. The values, of which none is a NAN, are reordered. */
double quantile(double *values, size_t count, double share);
