/* Paired differences B - A between two runs over the same positions or games, with confidence intervals.
 *
 * The pairs come in G clusters, such as the positions of one game. Each function takes `alpha`, the chance
 * that the interval misses the true difference: 0.05 gives a 95% interval. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/estimate.h"

/* With fewer clusters than this, the bounds are NAN. Five clusters all favour the same one of two equal runs
 * once in 16 times, which is more often than 5%. */
enum { MIN_CLUSTERS = 6 };
enum { RESAMPLES = 2000 }; /* in every bootstrap */

/* What one position or game adds to the numerator and denominator of a mean. A single value has a count of 1.
 * For a legal-move rate, a game adds its legal answers to `sum` and all its answers to `count`. */
struct sum_count {
    double sum, count;
};

/* One position or game, as both runs scored it. */
struct paired_sample {
    uint64_t cluster;       /* the pairs of one cluster must be adjacent in the array */
    struct sum_count of[2]; /* run A, then run B */
};

struct difference {
    double of[2];               /* the value for A and for B; NAN if that run has no data */
    struct estimate difference; /* B - A */
    long clusters;              /* G: the clusters with data, in the run that has fewer */
};

/* A cluster-robust paired t interval. In each run, let m be the mean and n the total count, and let cluster g
 * have the sum t_g and the count n_g. With u_g = (t_g - m * n_g) / n, the interval is
 *   m_B - m_A +- t * sqrt(G / (G - 1) * sum over g of (u_g of B - u_g of A)^2),
 * where t is student_t(G - 1, alpha). */
struct difference difference_of_means(const struct paired_sample *pairs, size_t count, double alpha);

/* The same for means between 0 and 1, with the Bonett-Price adjustment: the interval is computed after adding
 * one pair that only A won and one that only B won. The difference itself is not adjusted. */
struct difference difference_of_rates(const struct paired_sample *pairs, size_t count, double alpha);

/* Like difference_of_means, but compares the totals of `sum`. */
struct difference difference_of_totals(const struct paired_sample *pairs, size_t count, double alpha);

/* Compares the runs' q-quantiles. The interval is the percentile interval of a cluster bootstrap with a fixed
 * seed. Every sum_count must have a count of 1. */
struct difference difference_of_quantiles(const struct paired_sample *pairs, size_t count, double q,
                                          double alpha);

/* The two-sided critical value of Student's t distribution: P(|T| > t) = alpha. */
double student_t(long degrees, double alpha);
