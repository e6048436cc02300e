/* Lines through observations, with 95% intervals. What the data cannot say is NAN. */
#pragma once

#include <stdint.h>

#include "stats/estimate.h"

struct observation {
    double x, y;
    uint32_t cluster; /* the observations of one stand together */
};

struct line_fit {
    /* Least squares and Pearson's r. Their intervals are robust to clusters, by the delta method. */
    struct estimate slope, correlation;
    struct estimate classical_slope; /* the same slope, with the interval for independent observations */
};

struct line_fit fit_line(const struct observation *observations, size_t count);

enum { MAX_TERMS = 4, MAX_COLUMNS = MAX_TERMS + 2 };

/* The linear model y = b0 + b.x + u[group] + noise, where u is normal. It keeps only sums, over the columns
 * (1, x..., y). Zeroed at first, but for `terms` and `groups`. */
struct mixed_model {
    int terms;
    size_t groups;
    double (*sums)[MAX_COLUMNS]; /* by group */
    double products[MAX_COLUMNS][MAX_COLUMNS];
};

struct mixed_fit {
    struct estimate slopes[MAX_TERMS];
    double group_deviation, noise_deviation;
};

void mixed_add(struct mixed_model *model, size_t group, const double *x, double y);

/* By restricted maximum likelihood; it takes two groups and more observations than groups. Frees the sums. */
struct mixed_fit mixed_solve(struct mixed_model *model);
