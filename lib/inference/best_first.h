/* Best-first search for each request's likeliest answer. It is exact, yet does not score every answer in
 * full: a log-probability only falls along an answer, so an answer is dropped once its first tokens are less
 * likely than another complete answer.
 *
 * The search only decides what each pass over the forest computes. The caller runs the model:
 *
 *   best_first_begin(...);
 *   while (best_first_next_pass(...)) { run the pass; best_first_update(...); } */
#pragma once

#include "inference/inference_request.h"
#include "transformer/forest.h"

/* Zero it before the first use; it can be reused. All its members are private. */
struct best_first {
    struct forest *forest;
    struct inference_request *requests;
    int count;
    struct next_token *steps;     /* every token of every answer */
    struct candidate *candidates; /* every answer */
    int candidate_count;
    size_t step_capacity, candidate_capacity;
};

/* The forest must have its slots assigned, each request's answers under that request's `node` in order, and
 * no other targets. Afterwards only the prompts are pending. */
void best_first_begin(struct best_first *search, struct forest *forest, struct inference_request *requests,
                      int count);

/* Sets the pending nodes and the targets of the next pass. Returns false if no pass is needed, and then every
 * request's `best` is set. */
bool best_first_next_pass(struct best_first *search);

void best_first_update(struct best_first *search, const float *logprobs); /* of that pass's targets */
void best_first_free(struct best_first *search);
