/* Keys and values that outlive their batch, and save the next one the beginnings of its prompts. They are
 * kept for a batch's first prompt, whose slots never move, and for each question that `recurs`. */
#pragma once

#include "inference/inference_request.h"
#include "transformer/transformer.h"

struct prefix_cache {      /* zeroed at first; all is private */
    struct forest prompts; /* each node has the slot that holds its keys */
    int slots;             /* of the forest that they were in */
    struct token_ids from, to;
};

/* For a laid-out forest with its memory reserved and the questions' prompts due: moves the kept keys to the
 * slots of the tokens that they fit, which are then due no more. The next pass must compute the others. */
void prefix_cache_reuse(struct prefix_cache *kept, struct transformer *t, struct forest *forest,
                        const struct inference_request *questions, int count);

void prefix_cache_clear(
    struct prefix_cache *kept); /* when the transformer's memory has been put to another use */
void prefix_cache_free(struct prefix_cache *kept);
