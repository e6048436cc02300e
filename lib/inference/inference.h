/* Asking a model about batches of prompts: what it would write, and how likely it finds given answers. */
#pragma once

#include "inference/best_first.h"
#include "inference/prefix_cache.h"
#include "transformer/transformer.h"

struct inference { /* zeroed at first, but for the first two */
    struct transformer *transformer;
    size_t memory_limit; /* of all that the back end holds; a batch that does not fit is halved */

    /* Private. */
    struct forest forest;
    struct best_first search;
    struct prefix_cache kept;
    float *logprobs, *scores;
    int *best;
    size_t logprob_capacity, score_capacity, best_capacity;
    long tokens, passes, retries, smallest_batch, largest_batch, max_head_rows;
    double seconds;
};

/* No path may be longer than the model's max_seq_len. All fail if one question alone does not fit in memory,
 * or if the model's output is not finite. Scoring gives `logprobs` and `best`; choosing, the same `best`
 * sooner. Writing with a temperature needs all the logits at once, and turns the transformer's loss to dense.
 */
bool inference_score(struct inference *in, struct inference_request *questions, int count, struct error *err);
bool inference_choose(struct inference *in, struct inference_request *questions, int count,
                      struct error *err);
bool inference_generate(struct inference *in, struct inference_request *questions, int count,
                        struct error *err);

void inference_emit(const struct inference *in, long positions,
                    struct str *facts);    /* the manifest's "inference" */
void inference_free(struct inference *in); /* the transformer too */
