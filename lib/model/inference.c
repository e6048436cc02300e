#include "model/inference.h"

#include <math.h>

#include "base/emit.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/progress.h"

enum job { SCORE, CHOOSE, WRITE };

struct batch {
    enum job job;
    struct question *questions;
    int count;
    int most_tokens; /* to write */
};

/* The prompts, and under each its answers or a chain of empty slots for what it will write. */
static struct pass_size plant(struct forest *forest, struct batch batch)
{
    forest_clear(forest);
    int head_rows = 0;
    for (struct question *q = batch.questions; q < batch.questions + batch.count; q++) {
        q->node = forest_grow(forest, NO_NODE, q->prompt.ids, q->prompt.count, true);
        int before = forest->count;
        if (batch.job == WRITE) {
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

/* The first prompt has the first nodes and slots. As far as the last batch's began alike, their keys and
 * values are still there. A prompt's last token is always computed, since a target needs more than keys. */
static void skip_kept_tokens(struct inference *in, struct batch batch)
{
    const struct token_ids *first = &batch.questions[0].prompt;
    int most = in->kept.count;
    for (int i = 0; i < batch.count; i++)
        most = MIN(most, batch.questions[i].prompt.count - 1);
    for (int i = 0; i < most && first->ids[i] == in->kept.ids[i]; i++)
        in->forest.nodes[i].due = false;
    in->kept.count = 0;
    for (int i = 0; i < first->count; i++)
        token_ids_add(&in->kept, first->ids[i]);
}

/* One pass, with its results in logprobs. */
static bool compute(struct inference *in, struct error *err)
{
    int targets = in->forest.target_count;
    transformer_forward(in->transformer, &in->forest);
    if (!transformer_logprobs(in->transformer, RESERVE(in->logprobs, in->logprob_capacity, targets), err))
        return false;
    in->passes++;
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
        q->best = 0;
        for (int a = 0, t = 0; a < q->ends.count; a++) {
            for (q->logprobs[a] = 0; t < q->ends.ids[a]; t++)
                q->logprobs[a] += *logprob++;
            if (q->logprobs[a] > q->logprobs[q->best])
                q->best = a;
        }
    }
    return true;
}

static bool choose(struct inference *in, struct batch batch, struct error *err)
{
    search_begin(&in->search, &in->forest, batch.questions, batch.count);
    skip_kept_tokens(in, batch);
    while (search_ask(&in->search)) {
        if (!compute(in, err))
            return false;
        search_hear(&in->search, in->logprobs);
    }
    return true;
}

/* A question's `node` is its next empty slot, or NO_NODE once it has ended. */
static bool write_greedily(struct inference *in, struct batch batch, struct error *err)
{
    const struct model_source *source = &in->transformer->model->source;
    for (int i = 0; i < batch.count; i++)
        batch.questions[i].written.count = 0;
    skip_kept_tokens(in, batch);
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
    t->mode.keep = batch.job == SCORE ? KEEP_NOTHING : KEEP_KEYS;
    struct error refusal = {0};
    size_t had = t->memory.size;
    bool fits = transformer_reserve(t, plant(&in->forest, batch), in->memory_limit, &refusal);
    if (t->memory.size != had || batch.job == SCORE)
        in->kept.count = 0;
    if (!fits) {
        if (batch.count == 1 && batch.job == CHOOSE) /* scoring keeps no keys */
            return run_in_memory(in, (struct batch){SCORE, batch.questions, 1, 0}, err);
        if (batch.count == 1)
            return fail(err, "even one position at a time is too much: %s", refusal.message) ||
                   backend_too_small(t->model->be, err);
        struct batch front = batch, back = batch;
        front.count = CEIL_DIV(batch.count, 2);
        back.questions += front.count, back.count -= front.count;
        in->retries++;
        return run_in_memory(in, front, err) && run_in_memory(in, back, err);
    }
    in->largest_batch = MAX(in->largest_batch, batch.count);
    in->smallest_batch = in->smallest_batch ? MIN(in->smallest_batch, batch.count) : batch.count;
    return (batch.job == SCORE ? score : batch.job == CHOOSE ? choose : write_greedily)(in, batch, err);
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
    return run(in, (struct batch){SCORE, questions, count, 0}, err);
}

bool inference_choose(struct inference *in, struct question *questions, int count, struct error *err)
{
    return run(in, (struct batch){CHOOSE, questions, count, 0}, err);
}

bool inference_write(struct inference *in, struct question *questions, int count, int most_tokens,
                     struct error *err)
{
    return run(in, (struct batch){WRITE, questions, count, most_tokens}, err);
}

void inference_emit(const struct inference *in, long positions, struct str *facts)
{
    emit_open(facts, "inference", '{');
    emit_long(facts, "positions", positions);
    emit_long(facts, "tokens", in->tokens);
    emit_long(facts, "passes", in->passes);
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
    free(in->kept.ids);
    search_free(&in->search);
}
