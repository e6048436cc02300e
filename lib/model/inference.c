#include "model/inference.h"

#include <math.h>

#include "base/emit.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/progress.h"

struct batch {
    struct question *questions;
    int count;
    int most_tokens; /* to write; 0 when scoring */
};

/* The prompts, and under each its answers or a chain of empty slots for what it will write. */
static struct pass_size plant(struct forest *forest, struct batch batch)
{
    forest_clear(forest);
    int head_rows = 0;
    for (struct question *q = batch.questions; q < batch.questions + batch.count; q++) {
        q->node = forest_grow(forest, NO_NODE, q->prompt.ids, q->prompt.count, true);
        int before = forest->count;
        if (batch.most_tokens) {
            forest_ask(forest, q->node, NO_TOKEN);
            for (int i = 1, node = q->node; i < batch.most_tokens; i++)
                node = forest_grow(forest, node, &(int){NO_TOKEN}, 1, false);
            q->node = before;
        } else {
            for (int a = 0, first = 0; a < q->ends.count; first = q->ends.ids[a++])
                forest_answer(forest, q->node, q->answers.ids + first, q->ends.ids[a] - first, true);
        }
        head_rows += 1 + forest->count - before;
    }
    forest_lay_out(forest);
    struct pass_size size = pass_bound(forest->count, forest->depth, forest->target_count);
    size.head_rows = MIN(size.head_rows, head_rows);
    return size;
}

/* One pass, with its results in logprobs. */
static bool compute(struct inference *in, struct error *err)
{
    int targets = in->forest.target_count;
    transformer_forward(in->transformer, &in->forest);
    if (!transformer_logprobs(in->transformer, RESERVE(in->logprobs, in->logprob_capacity, targets), err))
        return false;
    in->tokens += in->transformer->pass.size.rows;
    in->most_head_rows = MAX(in->most_head_rows, in->transformer->pass.size.head_rows);
    for (int t = 0; t < targets; t++)
        if (!isfinite(in->logprobs[t]))
            return fail(err, "the model's output is not finite; its weights or its adapter's are damaged");
    return true;
}

static bool score(struct inference *in, struct batch batch, struct error *err)
{
    if (!compute(in, err))
        return false;
    const float *logprob = in->logprobs;
    for (struct question *q = batch.questions; q < batch.questions + batch.count; q++) {
        RESERVE(q->logprobs, q->capacity, q->ends.count);
        for (int a = 0, t = 0; a < q->ends.count; a++)
            for (q->logprobs[a] = 0; t < q->ends.ids[a]; t++)
                q->logprobs[a] += *logprob++;
    }
    return true;
}

/* A question's `node` is its next empty slot, or NO_NODE once it has ended. */
static bool write_greedily(struct inference *in, struct batch batch, struct error *err)
{
    const struct model_source *source = &in->transformer->model->source;
    for (int i = 0; i < batch.count; i++)
        batch.questions[i].written.count = 0;
    while (in->forest.target_count) {
        RESERVE(in->best, in->best_capacity, in->forest.target_count);
        if (!compute(in, err) || !transformer_best_tokens(in->transformer, in->best, err))
            return false;
        const int *best = in->best;
        for (struct question *q = batch.questions; q < batch.questions + batch.count; q++) {
            if (q->node == NO_NODE)
                continue;
            int token = *best++;
            token_ids_add(&q->written, token);
            if (model_source_is_end(source, token) || q->written.count == batch.most_tokens) {
                q->node = NO_NODE;
            } else {
                forest_fill(&in->forest, q->node, token);
                forest_ask(&in->forest, q->node++, NO_TOKEN);
            }
        }
    }
    return true;
}

static bool run_in_memory(struct inference *in, struct batch batch, struct error *err)
{
    struct transformer *t = in->transformer;
    t->mode.keep = batch.most_tokens ? KEEP_KEYS : KEEP_NOTHING;
    struct error refusal = {0};
    if (!transformer_reserve(t, plant(&in->forest, batch), in->memory_limit, &refusal)) {
        if (batch.count == 1)
            return fail(err, "even one position at a time is too much: %s", refusal.message) ||
                   backend_too_small(t->model->be, err);
        int half = CEIL_DIV(batch.count, 2);
        in->retries++;
        return run_in_memory(in, (struct batch){batch.questions, half, batch.most_tokens}, err) &&
               run_in_memory(
                   in, (struct batch){batch.questions + half, batch.count - half, batch.most_tokens}, err);
    }
    in->largest_batch = MAX(in->largest_batch, batch.count);
    in->smallest_batch = in->smallest_batch ? MIN(in->smallest_batch, batch.count) : batch.count;
    return batch.most_tokens ? write_greedily(in, batch, err) : score(in, batch, err);
}

static bool run(struct inference *in, struct batch batch, struct error *err)
{
    double began = clock_seconds();
    bool ok = !batch.count || run_in_memory(in, batch, err);
    in->seconds += clock_seconds() - began;
    return ok;
}

bool inference_score(struct inference *in, struct question *questions, int count, struct error *err)
{
    return run(in, (struct batch){questions, count, 0}, err);
}

bool inference_write(struct inference *in, struct question *questions, int count, int most_tokens,
                     struct error *err)
{
    return run(in, (struct batch){questions, count, most_tokens}, err);
}

void inference_emit(const struct inference *in, long positions, struct str *facts)
{
    emit_open(facts, "inference", '{');
    emit_long(facts, "positions", positions);
    emit_long(facts, "tokens", in->tokens);
    emit_double(facts, "seconds", in->seconds);
    emit_double(facts, "positions_per_second", (double)positions / in->seconds);
    emit_double(facts, "tokens_per_second", (double)in->tokens / in->seconds);
    emit_long(facts, "largest_batch", in->largest_batch);
    emit_long(facts, "smallest_batch", in->smallest_batch);
    emit_long(facts, "out_of_memory_retries", in->retries);
    emit_choice(facts, "loss", LOSS_WORDS, in->transformer->mode.loss);
    emit_logit_bytes(in->transformer->model, in->most_head_rows, facts);
    emit_close(facts, '}');
}

void inference_free(struct inference *in)
{
    transformer_free(in->transformer);
    forest_free(&in->forest);
    free(in->logprobs);
    free(in->best);
}

void question_free(struct question *question)
{
    free(question->prompt.ids);
    free(question->answers.ids);
    free(question->ends.ids);
    free(question->written.ids);
    free(question->logprobs);
}
