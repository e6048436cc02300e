/* Estimates with 95% intervals, for observations that come in clusters, as the positions of a game do. */
#pragma once

#include <stddef.h>

struct estimate {
    double value, lower, upper; /* NAN where the data cannot say */
};

/* Zeroed at first. Add the observations of a cluster, end it, and go on to the next. */
struct tally {
    double count, sum, clusters;
    double size, total;                        /* of the open cluster */
    double size_size, size_total, total_total; /* products, summed over clusters */
};

void tally_add(struct tally *tally, double value); /* a NAN is no observation */
void tally_end_cluster(struct tally *tally);
double tally_average(const struct tally *tally);

struct estimate normal_estimate(double value, double variance);
struct estimate wilson(double rate, double count); /* for independent observations */

/* For zeros and ones: Wilson's interval at the effective sample size. docs/report.md has the formula. */
struct estimate tally_rate(const struct tally *tally);

/* The normal interval from the cluster-robust standard error. */
struct estimate tally_mean(const struct tally *tally);

/* Linear between neighbours; NAN if there are none. The values, of which none is a NAN, are reordered. */
double quantile(double *values, size_t count, double share);
