/* Finds each question's likeliest answer, exactly, without scoring them all. A log-probability only falls
 * along an answer, so one whose beginning is less likely than another's whole need never be finished.
 *
 * The search says what each pass over the forest computes, and knows nothing of the model. */
#pragma once

#include "inference/inference_request.h"
#include "transformer/forest.h"

struct best_first { /* zeroed at first, and reusable; all is private */
    struct forest *forest;
    struct inference_request *questions;
    int count;
    struct next_token *steps;     /* every token of every answer */
    struct candidate *candidates; /* every answer */
    int candidate_count;
    size_t step_capacity, candidate_capacity;
};

/* The forest is laid out, with each question's answers under its `node`, in order, and no other targets.
 * It leaves only the prompts due. */
void best_first_begin(struct best_first *search, struct forest *forest, struct inference_request *questions,
                      int count);

/* Sets the due nodes and the targets of the next pass. If none is needed, returns false, with every `best`
 * set. */
bool best_first_next_pass(struct best_first *search);
void best_first_update(struct best_first *search, const float *logprobs); /* of that pass's targets */

void best_first_free(struct best_first *search);
