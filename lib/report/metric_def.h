/* The definition of a metric: its name, its unit, how its values are summarised and which way is better.
 * Moves, games and puzzles each have a table of these, which report and compare share. */
#pragma once

#include "render/page.h"

struct metric_def {
    const char *name; /* the key in JSON output */
    enum unit unit;
    enum { MEAN, RATE, TOTAL, MEDIAN, P95 } summary; /* a rate is a mean of values from 0 to 1 */
    enum { LOWER_IS_BETTER = -1, NEITHER_IS_BETTER, HIGHER_IS_BETTER } direction;

    /* compare gives this metric's difference no interval, and so no verdict. Times are not independent
     * samples: the answers of a batch share one time, and a whole run shares the machine's load. The
     * unclipped mean regret is dominated by a few missed mates, which a sample may happen to lack. */
    bool no_interval;
};

/* The quantile that a MEDIAN or P95 metric takes, as a fraction. */
static inline double quantile_level(const struct metric_def *metric)
{
    return metric->summary == MEDIAN ? 0.5 : 0.95;
}
