#include "inference/inference.h"

#include <math.h>

#include "base/emit.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/progress.h"

enum job { SCORE, CHOOSE, WRITE };

struct batch {
    enum job job;
    struct inference_request *questions;
    int count;
};

static bool draws(struct batch batch)
{
    for (int i = 0; i < batch.count; i++)
        if (batch.questions[i].sampling.temperature > 0)
            return true;
    return false;
}

/* The prompts, and under each its answers or a chain of empty slots for what it will write. */
static struct pass_size plant(struct forest *forest, struct batch batch)
{
    forest_clear(forest);
    int head_rows = 0;
    for (struct inference_request *q = batch.questions; q < batch.questions + batch.count; q++) {
        q->node = forest_add_tokens(forest, NO_NODE, q->prompt.ids, q->prompt.count, true);
        int before = forest->count;
        if (batch.job == WRITE) {
            forest_add_target(forest, q->node, NO_TOKEN);
            for (int i = 1, node = q->node; i < q->max_new_tokens; i++)
                node = forest_add_tokens(forest, node, &(int){NO_TOKEN}, 1, false);
            q->node = before;
        } else {
            for (int a = 0, first = 0; a < q->ends.count; first = q->ends.ids[a++])
                forest_add_answer(forest, q->node, q->answers.ids + first, q->ends.ids[a] - first, true);
        }
        head_rows += 1 + forest->count - before;
    }
    forest_lay_out(forest);
    struct pass_size size = pass_bound(forest->count, forest->depth, forest->target_count);
    size.head_rows = MIN(size.head_rows, batch.job == WRITE && draws(batch) ? batch.count : head_rows);
    return size;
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
    in->max_head_rows = MAX(in->max_head_rows, in->transformer->pass.size.head_rows);
    for (int t = 0; t < targets; t++)
        if (!isfinite(in->logprobs[t]))
            return fail(err, "the model's output is not finite; its weights or its adapter's are damaged");
    return true;
}

static void draw_answer(struct inference *in, struct inference_request *q)
{
    RESERVE(in->scores, in->score_capacity, q->ends.count);
    for (int a = 0; a < q->ends.count; a++)
        in->scores[a] = (float)q->logprobs[a];
    q->best = sample_by_scores(in->scores, q->ends.count, q->sampling, 0);
}

static bool score(struct inference *in, struct batch batch, struct error *err)
{
    if (!compute(in, err))
        return false;
    const float *logprob = in->logprobs;
    for (struct inference_request *q = batch.questions; q < batch.questions + batch.count; q++) {
        RESERVE(q->logprobs, q->capacity, q->ends.count);
        q->best = 0;
        for (int a = 0, t = 0; a < q->ends.count; a++) {
            for (q->logprobs[a] = 0; t < q->ends.ids[a]; t++)
                q->logprobs[a] += *logprob++;
            if (q->logprobs[a] > q->logprobs[q->best])
                q->best = a;
        }
        if (q->sampling.temperature > 0)
            draw_answer(in, q);
    }
    return true;
}

static bool choose(struct inference *in, struct batch batch, struct error *err)
{
    best_first_begin(&in->search, &in->forest, batch.questions, batch.count);
    prefix_cache_reuse(&in->kept, in->transformer, &in->forest, batch.questions, batch.count);
    while (best_first_next_pass(&in->search)) {
        if (!compute(in, err))
            return false;
        best_first_update(&in->search, in->logprobs);
    }
    return true;
}

/* Replaces the target's likeliest token with one that is drawn. */
static bool draw_token(struct inference *in, const struct inference_request *q, int target, struct error *err)
{
    const struct transformer *t = in->transformer;
    struct backend *be = t->model->be;
    struct mat logits = mat_rows(t->act.logits, t->pass.head_row_of[target], 1);
    if (!be->ops->download(be, RESERVE(in->scores, in->score_capacity, logits.cols), logits, err))
        return false;
    in->best[target] = sample_by_scores(in->scores, logits.cols, q->sampling, q->written.count);
    return true;
}

/* A question's `node` is its next empty slot, or NO_NODE once it has ended. */
static bool write_tokens(struct inference *in, struct batch batch, struct error *err)
{
    const struct model_source *source = &in->transformer->model->source;
    for (int i = 0; i < batch.count; i++)
        batch.questions[i].written.count = 0;
    if (in->transformer->mode.keep == KEEP_KV_CACHE)
        prefix_cache_reuse(&in->kept, in->transformer, &in->forest, batch.questions, batch.count);
    while (in->forest.target_count) {
        RESERVE(in->best, in->best_capacity, in->forest.target_count);
        if (!compute(in, err) || !transformer_best_tokens(in->transformer, in->best, err))
            return false;
        int target = 0;
        for (struct inference_request *q = batch.questions; q < batch.questions + batch.count; q++) {
            if (q->node == NO_NODE)
                continue;
            if (q->sampling.temperature > 0 && !draw_token(in, q, target, err))
                return false;
            int token = in->best[target++];
            token_ids_add(&q->written, token);
            if (model_source_is_end(source, token) || q->written.count == q->max_new_tokens) {
                q->node = NO_NODE;
            } else {
                forest_fill(&in->forest, q->node, token);
                forest_add_target(&in->forest, q->node++, NO_TOKEN);
            }
        }
    }
    return true;
}

static bool run_in_memory(struct inference *in, struct batch batch, struct error *err)
{
    struct transformer *t = in->transformer;
    t->mode.keep = batch.job == SCORE || in->forest.bidirectional ? KEEP_NOTHING : KEEP_KV_CACHE;
    if (batch.job == WRITE && draws(batch))
        t->mode.loss = LOSS_DENSE;
    struct error refusal = {0};
    size_t had = t->memory.size;
    bool fits = transformer_reserve(t, plant(&in->forest, batch), in->memory_limit, &refusal);
    if (t->memory.size != had || batch.job == SCORE)
        prefix_cache_clear(&in->kept);
    if (!fits) {
        if (batch.count == 1 && batch.job == CHOOSE) /* scoring keeps no keys */
            return run_in_memory(in, (struct batch){SCORE, batch.questions, 1}, err);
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
    return (batch.job == SCORE ? score : batch.job == CHOOSE ? choose : write_tokens)(in, batch, err);
}

static bool run(struct inference *in, struct batch batch, struct error *err)
{
    double began = clock_seconds();
    bool ok = !batch.count || run_in_memory(in, batch, err);
    in->seconds += clock_seconds() - began;
    return ok;
}

bool inference_score(struct inference *in, struct inference_request *questions, int count, struct error *err)
{
    return run(in, (struct batch){SCORE, questions, count}, err);
}

bool inference_choose(struct inference *in, struct inference_request *questions, int count, struct error *err)
{
    struct batch batch = {CHOOSE, questions, count};
    if (draws(batch) ||
        in->forest.bidirectional) /* the first needs every score, and the second has them at once */
        batch.job = SCORE;
    return run(in, batch, err);
}

bool inference_generate(struct inference *in, struct inference_request *questions, int count,
                        struct error *err)
{
    return run(in, (struct batch){WRITE, questions, count}, err);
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
    emit_logit_bytes(in->transformer->model, in->max_head_rows, facts);
    emit_close(facts, '}');
}

void inference_free(struct inference *in)
{
    transformer_free(in->transformer);
    forest_free(&in->forest);
    free(in->logprobs);
    free(in->best);
    free(in->scores);
    prefix_cache_free(&in->kept);
    best_first_free(&in->search);
}
