/* Means and rates with 95% confidence intervals, for observations that come in clusters.
 *
 * The positions of one game are not independent, so they form a cluster. Take n observations with mean m in G
 * clusters, where cluster g has n_g observations that sum to t_g. The cluster-robust variance of m is
 *   v = G / (G - 1) * sum over g of (t_g - m * n_g)^2 / n^2. */
#pragma once

#include <stddef.h>

/* A value and the bounds of its confidence interval. Each is NAN if the data is not enough to give it. */
struct estimate {
    double value, lower, upper;
};

/* Running sums that give m and v without storing the observations. Start from a zeroed struct. For each
 * cluster, add its observations and then call cluster_sums_end_cluster. */
struct cluster_sums {
    double count, sum, clusters;   /* n, the sum of all observations, and G */
    double open_count, open_sum;   /* n_g and t_g of the current cluster */
    double sum_nn, sum_nt, sum_tt; /* n_g^2, n_g * t_g and t_g^2, summed over the ended clusters */
};

void cluster_sums_add(struct cluster_sums *sums, double value); /* ignores a NAN */
void cluster_sums_end_cluster(struct cluster_sums *sums);       /* an empty cluster is not counted */
double cluster_sums_average(const struct cluster_sums *sums);   /* m, or NAN with no observations */

/* The normal (Wald) interval: value +- z * sqrt(variance), with z = 1.96. */
struct estimate normal_estimate(double value, double variance);

/* Wilson's score interval for a rate p over n independent observations:
 *   (p + z^2 / 2n +- z * sqrt(p (1 - p) / n + z^2 / 4n^2)) / (1 + z^2 / n). */
struct estimate wilson(double rate, double count);

/* For observations that are 0 or 1: Wilson's interval at the effective sample size n / d, where
 *   d = max(1, v * (n - 1) / (m * (1 - m)))
 * is the design effect. If G is 1, or m is 0 or 1, then d = sum of n_g^2 / n. */
struct estimate cluster_sums_rate(const struct cluster_sums *sums);

/* The mean with the normal interval m +- z * sqrt(v). The bounds are NAN with fewer than two clusters. */
struct estimate cluster_sums_mean(const struct cluster_sums *sums);

/* The q-quantile, 0 <= q <= 1: the sorted values, interpolated linearly at index q * (count - 1), as in
 * NumPy. Returns NAN if count is 0. It reorders `values`, which must hold no NAN. */
double quantile(double *values, size_t count, double q);
