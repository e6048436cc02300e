/* Temperature and top-k sampling: of a token from its logits, or of a move from the moves'
 * log-probabilities. */
#pragma once

#include <stdint.h>

struct sampling {
    double temperature; /* 0 means greedy: the caller takes the highest score, and does not sample */
    long top_k;         /* 0 means no limit */
    uint64_t seed;
};

/* Returns an index i below `count`, with probability proportional to exp(scores[i] / temperature). Only the
 * top_k highest scores take part, along with any that tie with the lowest of them. Overwrites `scores`.
 *
 * There is no hidden state: the random number is a hash of the seed and `step`, so successive samples under
 * one seed need different steps. The temperature must be above 0, and the highest score must be finite. */
int sample_by_scores(float *scores, int count, struct sampling sampling, int step);
