#include "train/lm_objective.h"

#include "base/memory.h"
#include "model/peft.h"
#include "model/position_encoding.h"
#include "model/scratch_model.h"

enum { NAIVE_CHAIN = 256 }; /* naive packing concatenates examples up to this many tokens */

/* The lists of a struct policy_loss, side by side so that one upload moves them all. */
struct loss_lists {
    struct policy_loss policy;
    struct mat all;
};

struct lm_objective {
    struct trainable trainable;
    struct lm_objective_settings settings;
    const struct model *model;
    const struct adapter *adapter;
    struct dataset *data;
    struct transformer *transformer;

    /* The micro-batch being packed. */
    struct forest forest;
    int examples, answers;
    int chain; /* under naive packing, the node that the next example follows */
    struct loss_lists host, device;
    struct arena memory;

    long retries;
};

/* The most examples that a pass can hold. A naive chain is never cut, so its pass may exceed a micro-batch.
 */
static int max_examples(const struct lm_objective *self)
{
    return self->trainable.plan.micro_batch + (self->settings.packing == PACKING_NAIVE ? NAIVE_CHAIN : 0);
}

/* A bound on the size of any micro-batch's pass, from the longest examples. */
static struct pass_size largest_pass(const struct lm_objective *self)
{
    const struct max_lengths *max = &self->data->max;
    long count = self->trainable.plan.micro_batch, targets = count * max->answer_tokens;
    long shared = self->data->shared_prefix.count;
    if (self->forest.bidirectional) {
        struct pass_size size = pass_bound(count * max->prompt, max->prompt, targets);
        size.head_rows = (int)count;
        return size;
    }
    switch (self->settings.packing) {
    case PACKING_NONE:
        return pass_bound(count * max->answers * max->prompt + targets, max->path, targets);
    case PACKING_ISOLATED:
        return pass_bound(shared + count * (max->prompt - shared) + targets, max->path, targets);
    default:
        return pass_bound(count * max->path + NAIVE_CHAIN, MAX(max->path, NAIVE_CHAIN),
                          targets + NAIVE_CHAIN);
    }
}

static struct loss_lists place_lists(const struct lm_objective *self, struct arena *arena)
{
    bool hard = self->data->objective == OBJECTIVE_HARD;
    int examples = max_examples(self), answers = examples * self->data->max.answers;
    struct policy_loss p = {.temperature = hard ? 1 : (float)self->settings.student_temperature};
    p.first_answer = arena_mat(arena, I32, 1, examples + 1);
    p.first_target = arena_mat(arena, I32, 1, answers + 1);
    p.teacher = arena_mat(arena, F32, 1, answers);
    p.best_weight = arena_mat(arena, F32, 1, examples);
    return (struct loss_lists){p, mat_over(arena->base, I32, 1, (int)(arena->used / sizeof(int)))};
}

static bool fits_chain(const struct lm_objective *self, const struct example *e)
{
    return self->chain != NO_NODE &&
           self->forest.nodes[self->chain].depth + 1 + e->prompt_length + e->answers->length <=
               MIN(NAIVE_CHAIN, self->model->config.max_seq_len);
}

/* Adds one example to the micro-batch. `best_weight` is the share of the batch's loss that each token of the
 * best answer carries. */
static void pack(struct lm_objective *self, const struct example *e, enum packing packing, double best_weight)
{
    struct forest *forest = &self->forest;
    const struct policy_loss *p = &self->host.policy;
    bool share = packing == PACKING_ISOLATED;
    int root = fits_chain(self, e) ? self->chain : NO_NODE;
    const int *ids = e->answer_ids;
    int prompt = NO_NODE;
    for (const struct example_answer *a = e->answers; a < e->answers + e->answer_count; ids += a++->length) {
        if (prompt == NO_NODE || !share)
            prompt = forest_add_tokens(forest, root, e->prompt, e->prompt_length, share);
        int end = forest_add_answer(forest, prompt, ids, a->length, share);
        if (packing == PACKING_NAIVE)
            self->chain = forest_add_tokens(forest, end, ids + a->length - 1, 1, false);
        ((float *)p->teacher.data)[self->answers] = a->teacher;
        ((int *)p->first_target.data)[++self->answers] = forest->target_count;
    }
    ((float *)p->best_weight.data)[self->examples] = (float)best_weight;
    ((int *)p->first_answer.data)[++self->examples] = self->answers;
}

/* Runs the packed micro-batch forward, and backward if it is for training. Then it starts an empty one. */
static void run_micro_batch(struct lm_objective *self, bool learn, struct batch_stats *stats)
{
    struct transformer *t = self->transformer;
    struct backend *be = t->model->be;
    struct policy_loss policy = self->device.policy;
    policy.best_weight.cols = self->examples;
    t->mode.keep = !learn ? KEEP_NOTHING : self->trainable.plan.recompute ? KEEP_INPUTS : KEEP_ALL;

    forest_assign_slots(&self->forest);
    be->ops->upload(be, self->device.all, self->host.all.data);
    transformer_forward(t, &self->forest);
    be->ops->policy_loss(be, mat_cols(self->trainable.totals, TOTAL_LOSS, 1), t->act.softmax.weight,
                         t->act.softmax.logprob, &policy);
    if (learn)
        transformer_backward(t);

    stats->tokens += t->pass.size.rows;
    stats->supervised_tokens += t->pass.size.targets;
    forest_clear(&self->forest);
    t->seed++;
    self->examples = self->answers = 0;
    self->chain = NO_NODE;
}

/* The hard loss is a mean over the batch's answer tokens, and the multi-PV loss a mean over its positions.
 * Validation never lets attention cross examples. */
static bool run(struct trainable *trainable, struct batch batch, bool learn, struct batch_stats *stats,
                struct error *err)
{
    struct lm_objective *self = (struct lm_objective *)trainable;
    struct backend *be = trainable->parameters->be;
    bool hard = self->data->objective == OBJECTIVE_HARD;
    enum packing packing =
        !learn && self->settings.packing == PACKING_NAIVE ? PACKING_ISOLATED : self->settings.packing;
    double share = self->settings.hard_weight / batch.count;
    self->device.policy.kl_weight = hard ? 0 : (float)(1.0 / batch.count - share);
    self->device.policy.mass_weight = hard ? 0 : (float)(self->settings.mass_weight / batch.count);
    double answer_tokens = 0;
    struct example e;
    for (int i = 0; hard && i < batch.count; i++, answer_tokens += e.answers->length)
        if (!dataset_example(self->data, batch.split, batch.examples[i], batch.seed, &e, err))
            return false;

    *stats = (struct batch_stats){0};
    self->transformer->seed = (uint32_t)batch.seed;
    be->ops->zero(be, trainable->totals);
    board_bias_expand(self->model);
    if (self->adapter)
        adapter_update_rows(self->adapter);
    for (int i = 0; i < batch.count; i++) {
        if (!dataset_example(self->data, batch.split, batch.examples[i], batch.seed, &e, err))
            return false;
        if (self->examples >= trainable->plan.micro_batch && !fits_chain(self, &e))
            run_micro_batch(self, learn, stats);
        pack(self, &e, packing, hard ? 1 / answer_tokens : share / e.answers->length);
    }
    run_micro_batch(self, learn, stats);
    if (learn)
        board_bias_backward(self->model);
    if (learn && self->adapter)
        adapter_rows_backward(self->adapter);
    return true;
}

static void lay_out(struct lm_objective *self)
{
    self->device = place_lists(self, &self->memory);
    self->trainable.totals = arena_mat(&self->memory, F32, 1, TOTALS);
}

static bool reserve_plan(struct lm_objective *self, size_t limit, struct error *err)
{
    struct backend *be = self->trainable.parameters->be;
    backend_release(be, &self->memory);
    lay_out(self);
    self->transformer->mode.keep = self->trainable.plan.recompute ? KEEP_INPUTS : KEEP_ALL;
    return backend_allocate(be, &self->memory, err) &&
           transformer_reserve(self->transformer, largest_pass(self), limit, err);
}

bool lm_objective_reserve(struct trainable *trainable, size_t limit, struct error *err)
{
    struct lm_objective *self = (struct lm_objective *)trainable;
    struct train_plan *plan = &trainable->plan;
    struct error cause = {0};
    for (int wanted = plan->micro_batch; !reserve_plan(self, limit, &cause); self->retries++) {
        if (plan->micro_batch > 1)
            plan->micro_batch = CEIL_DIV(plan->micro_batch, 2);
        else if (!plan->recompute)
            plan->micro_batch = wanted, plan->recompute = true;
        else
            return fail(err, "even one position at a time is too much: %s", cause.message) ||
                   backend_explain_no_memory(trainable->parameters->be, err);
        cause.failed = false;
    }
    note("passes of %d position%s%s, in at most %zu MiB", plan->micro_batch,
         plan->micro_batch == 1 ? "" : "s", plan->recompute ? " with recomputation" : "",
         CEIL_DIV(trainable->parameters->be->allocated, 1 << 20));
    lay_out(self);
    self->host = place_lists(self, &(struct arena){.base = xcalloc(self->memory.used, 1)});
    return true;
}

static bool save(struct trainable *trainable, const char *folder, struct error *err)
{
    struct lm_objective *self = (struct lm_objective *)trainable;
    return self->adapter ? adapter_save(self->adapter, self->data->template, folder, err)
                         : scratch_model_save(self->model, folder, err);
}

static void label(const struct trainable *trainable, struct str *record)
{
    const struct lm_objective *self = (const struct lm_objective *)trainable;
    emit_choice(record, "objective", OBJECTIVE_WORDS, self->data->objective);
    emit_choice(record, "packing", PACKING_WORDS, self->settings.packing);
}

struct trainable *lm_objective_create(struct model *model, struct adapter *adapter, struct dataset *data,
                                      struct lm_objective_settings settings, struct train_plan plan)
{
    struct lm_objective *self = xcalloc(1, sizeof *self);
    *self = (struct lm_objective){
        .trainable = {adapter ? &adapter->parameters : &model->parameters,
                      {data->count[SPLIT_TRAIN], data->count[SPLIT_VALIDATION]},
                      plan,
                      {adapter ? ADAPTER_WEIGHTS : MODEL_WEIGHTS,
                       adapter && adapter->drows.data ? PIECE_FEATURES_FILE : NULL},
                      NO_MAT,
                      run,
                      save,
                      label},
        .settings = settings,
        .model = model,
        .adapter = adapter,
        .data = data,
        .transformer =
            transformer_create(model, adapter, (struct pass_mode){plan.precision, .loss = settings.loss}),
        .forest.bidirectional = model->config.attention == ATTENTION_BOARD,
        .chain = NO_NODE,
    };
    return &self->trainable;
}

void lm_objective_free(struct trainable *trainable)
{
    struct lm_objective *self = (struct lm_objective *)trainable;
    if (!self)
        return;
    transformer_free(self->transformer);
    backend_release(trainable->parameters->be, &self->memory);
    forest_free(&self->forest);
    free(self->host.all.data);
    free(self);
}

void lm_objective_emit(const struct trainable *trainable, struct str *facts)
{
    const struct lm_objective *self = (const struct lm_objective *)trainable;
    const struct model *model = self->model;
    long head_rows = largest_pass(self).head_rows;
    label(trainable, facts);
    emit_choice(facts, "loss", LOSS_WORDS, self->settings.loss);
    emit_long(facts, "trainable_parameters", trainable->parameters->size);
    emit_long(facts, "micro_batch", trainable->plan.micro_batch);
    emit_bool(facts, "recompute", trainable->plan.recompute);
    emit_long(facts, "out_of_memory_retries", self->retries);
    emit_long(facts, "planned_bytes", (long)model->be->allocated);
    emit_long(facts, "activation_bytes", (long)self->transformer->memory.size);
    emit_long(facts, "saved_hidden_state_bytes",
              head_rows * model->config.hidden_size * (long)dtype_size(trainable->plan.precision));
    emit_logit_bytes(self->transformer, head_rows, facts);
}
