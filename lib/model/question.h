/* What a model is asked about one prompt, and what it says. */
#pragma once

#include <stdlib.h>

#include "text/tokenizer.h"

struct question { /* zeroed at first, and reusable */
    struct token_ids prompt;
    struct token_ids written; /* the result of writing, with the token that ended it */

    /* For scoring and choosing: the answers end to end, and where each ends. */
    struct token_ids answers, ends;
    double *logprobs; /* a sum for each answer */
    int best;         /* the first of the likeliest */

    /* Private. */
    int node;
    size_t capacity;
};

static inline void question_free(struct question *question)
{
    free(question->prompt.ids);
    free(question->answers.ids);
    free(question->ends.ids);
    free(question->written.ids);
    free(question->logprobs);
}
