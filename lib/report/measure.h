/* What there is to know of a metric, besides its values. */
#pragma once

#include "report/page.h"

struct measure {
    const char *name; /* its key in JSON */
    enum unit unit;
    enum { MEAN, RATE, TOTAL, MEDIAN, P95 } summary; /* a rate is a mean of values from 0 to 1 */
    enum { LOWER_IS_BETTER = -1, NEITHER_IS_BETTER, HIGHER_IS_BETTER } sense;

    /* The answers of a batch share one time, and all of a run's share the machine's load. So times are not
     * independent samples, and their differences get no interval. */
    bool is_time;
};

static inline double quantile_share(const struct measure *measure)
{
    return measure->summary == MEDIAN ? 0.5 : 0.95;
}
