#include "treenn/pretrain.h"

#include "base/memory.h"
#include "treenn/tree_spool.h"

/* Leaves that share a state add edges to a pass without adding states, so edges need their own limit. */
enum { MAX_PASS_EDGES = 1 << 20 };

struct pretrainer {
    struct trainable trainable; /* must be first; plan.micro_batch is the number of states in a pass */
    const struct pretrain_settings *settings;
    struct backend *be;
    struct tree_spool trees;
    struct wdl_head wdl_head;
    struct arena memory;
    struct str identity;
    struct checkpoint start;
    struct optimizer optimizer;
};

/* ---- The training loop's callbacks ---- */

/* Picks the step to cut a tree back to. The prefix's number of expansions is log-uniform, from one to all.
 * The loop gives validation a fixed seed, so a validation tree always has the same prefix. */
static int sample_prefix_step(const struct pretrainer *p, const struct tree *tree, uint64_t seed)
{
    if (p->settings->whole_trees)
        return tree->expansions;
    return (int)pow(tree->expansions + 1, hash_fraction(seed)) - 1;
}

static void scale(struct backend *be, struct mat list, double factor)
{
    be->ops->blend(be, list, list, NO_MAT, &(struct blend){(float)factor, 0, INFINITY, .varies = true});
}

/* Splits a batch of trees into passes, and sums their losses and gradients. The batch's total weight is known
 * only at the end, so the sums are divided by it there. That relies on the loop having zeroed the
 * gradient. */
static bool run_batch(struct trainable *self, struct batch batch, bool backward, struct batch_stats *stats,
                      struct error *err)
{
    struct pretrainer *p = (struct pretrainer *)self;
    struct wdl_head *head = &p->wdl_head;
    struct mat loss = mat_cols(self->totals, TOTAL_LOSS, 1);
    double weight = 0;
    p->be->ops->zero(p->be, loss);
    for (int i = 0; i < batch.count;) {
        wdl_head_begin(head);
        for (; i < batch.count && head->net->graph.states < self->plan.micro_batch &&
               head->edges < MAX_PASS_EDGES;
             i++) {
            const struct tree *tree = tree_spool_get(&p->trees, batch.split, batch.examples[i], err);
            if (!tree)
                return false;
            wdl_head_add(head, tree, sample_prefix_step(p, tree, hash_mix(batch.seed, batch.examples[i])));
        }
        if (!wdl_head_run(head, loss, backward, err))
            return fail_in(err, "try fewer --pass-states");
        weight += head->weight;
        stats->supervised_tokens += head->edges;
    }
    stats->tokens = stats->supervised_tokens + batch.count;
    scale(p->be, loss, 1 / weight);
    if (backward)
        scale(p->be, self->parameters->gradient, 1 / weight);
    return true;
}

static bool save_model(struct trainable *self, const char *folder, struct error *err)
{
    return treenn_save(((struct pretrainer *)self)->wdl_head.net, folder, err);
}

static void emit_labels(const struct trainable *self, struct str *record)
{
    (void)self;
    emit_string(record, "objective", "child-wdl");
    emit_string(record, "packing", "levels");
}

/* ---- The run ---- */

/* Writes the settings that must match for a run to resume. The keys and their order are hashed. */
static void emit_identity(const struct pretrainer *p, struct str *out)
{
    const struct pretrain_settings *s = p->settings;
    emit_open(out, NULL, '{');
    emit_string(out, "input_sha256", p->trees.sha256.hex);
    treenn_config_emit(&s->config, out);
    emit_bool(out, "whole_trees", s->whole_trees);
    emit_choice(out, "targets", WDL_TARGET_WORDS, s->targets);
    emit_bool(out, "unweighted", s->unweighted);
    loop_settings_emit(&s->loop, out);
    emit_close(out, '}');
}

/* A resumed run keeps its pass size, unless --pass-states is given. */
static int pass_states(const struct pretrainer *p)
{
    int saved = p->start.plan.micro_batch, requested = (int)p->settings->pass_states;
    if (saved && requested && requested != saved)
        note("the run had passes of %d states: results will differ by rounding", saved);
    return requested ? requested : saved ? saved : DEFAULT_PASS_STATES;
}

static bool prepare(struct pretrainer *p, struct error *err)
{
    const struct pretrain_settings *s = p->settings;
    emit_identity(p, &p->identity);
    if (!checkpoint_find(&p->start, s->loop.out, s->loop.resume_from, p->identity.data, err))
        return false;
    int requested = s->precision;
    if (!checkpoint_precision(&p->start, p->be, &requested, err))
        return false;
    enum dtype precision = backend_precision(p->be, requested);
    struct treenn *net = treenn_create(s->config, p->be, true, err);
    p->wdl_head = (struct wdl_head){net, s->targets, .unweighted = s->unweighted};
    if (!net || !treenn_reserve(net, &p->memory, TOTALS * sizeof(float), err))
        return false;
    net->precision = precision;
    net->memory_limit = s->memory_limit;
    treenn_initialise(net, s->loop.seed);
    p->trainable = (struct trainable){&net->parameters,
                                      {p->trees.count[SPLIT_TRAIN], p->trees.count[SPLIT_VALIDATION]},
                                      {precision, .micro_batch = pass_states(p)},
                                      {TREENN_WEIGHTS},
                                      arena_mat(&p->memory, F32, 1, TOTALS),
                                      run_batch,
                                      save_model,
                                      emit_labels};
    backend_announce(p->be, precision);
    return optimizer_open(&p->optimizer, s->loop.optimizer, &net->parameters, err);
}

static bool train(struct pretrainer *p, struct filter *filter, struct error *err)
{
    const struct treenn *net = p->wdl_head.net;
    const struct loop loop = {&p->settings->loop, p->identity.data, &p->trainable, &p->optimizer,
                              .start = &p->start};
    struct str *facts = &filter->facts;
    emit_open(facts, "training", '{');
    if (!loop_run(&loop, filter, facts, err))
        return false;
    emit_long(facts, "pass_states", p->trainable.plan.micro_batch);
    emit_long(facts, "train_records", p->trees.count[SPLIT_TRAIN]);
    emit_long(facts, "validation_records", p->trees.count[SPLIT_VALIDATION]);
    emit_long(facts, "unread_test_records", p->trees.count[SPLIT_TEST]);
    emit_close(facts, '}');
    emit_open(facts, "network", '{');
    treenn_config_emit(&net->config, facts);
    emit_long(facts, "parameters", net->parameters.size);
    emit_long(facts, "encoder_parameters", net->parameters.list[net->layers[HEAD_PARENT].weight].offset);
    emit_close(facts, '}');
    backend_emit(p->be, net->precision, facts);
    return true;
}

bool pretrain(const struct pretrain_settings *s, struct filter *filter, struct error *err)
{
    struct pretrainer p = {.settings = s,
                           .be = backend_open(s->device, GPU_FALLBACK_REFUSED, (int)s->jobs, err)};
    bool ok = p.be && loop_check_out(&s->loop, err) && tree_spool_fill(&p.trees, filter, s->loop.out, err) &&
              prepare(&p, err) && train(&p, filter, err);
    if (ok)
        note("the model is in %s/best", s->loop.out);
    optimizer_close(&p.optimizer);
    wdl_head_free(&p.wdl_head);
    treenn_close(p.wdl_head.net);
    backend_release(p.be, &p.memory);
    free(p.start.folder);
    str_free(&p.identity);
    tree_spool_free(&p.trees);
    backend_close(p.be);
    return ok;
}
