/* What there is to know of a metric, besides its values. */
#pragma once

#include "render/page.h"

struct metric_def {
    const char *name; /* its key in JSON */
    enum unit unit;
    enum { MEAN, RATE, TOTAL, MEDIAN, P95 } summary; /* a rate is a mean of values from 0 to 1 */
    enum { LOWER_IS_BETTER = -1, NEITHER_IS_BETTER, HIGHER_IS_BETTER } sense;

    /* A difference of it gets no interval, and so no verdict. That is so of times, which are not independent
     * samples: a batch's answers share one, and a run's share the machine's load. It is so of the unclipped
     * mean regret too, which a few missed mates rule, and a sample may lack them. */
    bool no_interval;
};

static inline double quantile_share(const struct metric_def *measure)
{
    return measure->summary == MEDIAN ? 0.5 : 0.95;
}
