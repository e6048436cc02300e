/* Drawing one of several choices by their scores: a token by its logit, or a move by its log-probability. */
#pragma once

#include <stdint.h>

struct sampling {
    double temperature; /* 0: no draw, but the likeliest */
    long top_k;         /* 0: no cut */
    uint64_t seed;
};

/* Gives i with a probability in proportion to exp(scores[i] / temperature), among the top_k highest scores
 * and any that tie with the last of those. It depends on its arguments alone; `number` tells a seed's draws
 * apart. The temperature is above 0, and the highest score is finite. It overwrites the scores. */
int sample_by_scores(float *scores, int count, struct sampling sampling, int number);
