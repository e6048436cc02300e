/* Linear regression with 95% intervals: ordinary least squares, and a mixed model with random intercepts. A
 * result that the data cannot determine is NAN. */
#pragma once

#include <stdint.h>

#include "stats/estimate.h"

struct observation {
    double x, y;
    uint32_t cluster; /* the observations of one cluster must be adjacent in the array */
};

struct line_fit {
    /* The least-squares slope cov(x,y) / var(x), and Pearson's r = cov(x,y) / sqrt(var(x) var(y)). Their
     * intervals are cluster-robust, by the delta method. */
    struct estimate slope, correlation;
    struct estimate classical_slope; /* the same slope, with the interval for independent observations */
};

/* Fits y = a + slope * x. It needs at least three observations, and x must vary. */
struct line_fit fit_line(const struct observation *observations, size_t count);

enum { MAX_TERMS = 4, MAX_COLUMNS = MAX_TERMS + 2 };

/* The linear mixed model y = b0 + b.x + u[group] + noise, where the random intercepts u and the noise are
 * independent and normal. The struct keeps only sums over the columns (1, x..., y), and no observations. The
 * caller sets `terms` and `groups`, and zeroes the rest. */
struct mixed_model {
    int terms;                                 /* the length of x; at most MAX_TERMS */
    size_t groups;                             /* groups are numbered from 0, and may be empty */
    double (*sums)[MAX_COLUMNS];               /* (groups, columns): each column's sum within each group */
    double products[MAX_COLUMNS][MAX_COLUMNS]; /* the columns' cross products, over all observations */
};

struct mixed_fit {
    struct estimate slopes[MAX_TERMS];       /* b, with classical (Wald) intervals */
    double group_deviation, noise_deviation; /* the standard deviations of u and of the noise */
};

/* Adds one observation. `x` has model->terms values. */
void mixed_add(struct mixed_model *model, size_t group, const double *x, double y);

/* Fits the model by restricted maximum likelihood (REML), and frees model->sums. It needs at least two groups
 * with data, and more observations than those groups plus the terms. */
struct mixed_fit mixed_solve(struct mixed_model *model);
