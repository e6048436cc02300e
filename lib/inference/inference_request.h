/* What a model is asked about one prompt, and what it says. */
#pragma once

#include <stdlib.h>

#include "base/sampling.h"
#include "text/tokenizer.h"

struct inference_request { /* zeroed at first, and reusable */
    struct token_ids prompt;
    struct sampling sampling; /* of each token written, or of `best` */
    bool reuse_prefix;        /* the next batch may well have this prompt again, or a longer one */

    /* For writing. */
    int max_new_tokens;
    struct token_ids written; /* with the token that ended it */

    /* For scoring and choosing: the answers end to end, and where each ends. */
    struct token_ids answers, ends;
    double *logprobs; /* a sum for each answer */
    int best;         /* the first of the likeliest, or the one drawn */

    /* Private. */
    int node;
    size_t capacity;
};

static inline void inference_request_free(struct inference_request *question)
{
    free(question->prompt.ids);
    free(question->answers.ids);
    free(question->ends.ids);
    free(question->written.ids);
    free(question->logprobs);
}
