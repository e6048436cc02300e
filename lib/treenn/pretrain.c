#include "treenn/pretrain.h"

#include "base/memory.h"
#include "treenn/tree_spool.h"

/* Shared leaves add edges to a pass, but no states. */
enum { MAX_PASS_EDGES = 1 << 20 };

struct trained_network {
    struct trainable trainable; /* its plan's micro_batch counts states */
    const struct pretrain_settings *settings;
    struct backend *be;
    struct tree_spool trees;
    struct wdl_head wdl_head;
    struct arena memory;
    struct str identity;
    struct checkpoint start;
    struct optimizer optimizer;
};

/* ---- The learner ---- */

/* A prefix has from one expansion to all, log-uniformly. */
static int draw_step(const struct trained_network *p, const struct tree *tree, uint64_t seed)
{
    if (p->settings->whole_trees)
        return tree->expansions;
    return (int)pow(tree->expansions + 1, hash_fraction(seed)) - 1;
}

static void scale(struct backend *be, struct mat list, double factor)
{
    be->ops->blend(be, list, list, NO_MAT, &(struct blend){(float)factor, 0, INFINITY, .varies = true});
}

/* The batch's weight is known only at its end, so the sums become means there. The loop has left the gradient
 * zero. */
static bool run(struct trainable *self, struct batch batch, bool learn, struct batch_stats *stats,
                struct error *err)
{
    struct trained_network *p = (struct trained_network *)self;
    struct wdl_head *f = &p->wdl_head;
    struct mat loss = mat_cols(self->totals, TOTAL_LOSS, 1);
    double weight = 0;
    p->be->ops->zero(p->be, loss);
    for (int i = 0; i < batch.count;) {
        wdl_head_begin(f);
        for (; i < batch.count && f->net->graph.states < self->plan.micro_batch && f->edges < MAX_PASS_EDGES;
             i++) {
            const struct tree *tree = tree_spool_get(&p->trees, batch.split, batch.examples[i], err);
            if (!tree)
                return false;
            wdl_head_add(f, tree, draw_step(p, tree, hash_mix(batch.seed, batch.examples[i])));
        }
        if (!wdl_head_run(f, loss, learn, err))
            return fail_in(err, "try fewer --pass-states");
        weight += f->weight;
        stats->supervised_tokens += f->edges;
    }
    stats->tokens = stats->supervised_tokens + batch.count;
    scale(p->be, loss, 1 / weight);
    if (learn)
        scale(p->be, self->parameters->gradient, 1 / weight);
    return true;
}

static bool save(struct trainable *self, const char *folder, struct error *err)
{
    return treenn_save(((struct trained_network *)self)->wdl_head.net, folder, err);
}

static void label(const struct trainable *self, struct str *record)
{
    (void)self;
    emit_string(record, "objective", "child-wdl");
    emit_string(record, "packing", "levels");
}

/* ---- The run ---- */

static void describe(const struct trained_network *p, struct str *out)
{
    const struct pretrain_settings *s = p->settings;
    emit_open(out, NULL, '{');
    emit_string(out, "input_sha256", p->trees.sha256.hex);
    treenn_config_emit(&s->shape, out);
    emit_bool(out, "whole_trees", s->whole_trees);
    emit_choice(out, "targets", WDL_TARGET_WORDS, s->targets);
    emit_bool(out, "unweighted", s->unweighted);
    loop_settings_emit(&s->loop, out);
    emit_close(out, '}');
}

/* A resumed run keeps its passes, unless told otherwise. */
static int pass_states(const struct trained_network *p)
{
    int before = p->start.plan.micro_batch, asked = (int)p->settings->pass_states;
    if (before && asked && asked != before)
        note("the run had passes of %d states: results will differ by rounding", before);
    return asked ? asked : before ? before : DEFAULT_PASS_STATES;
}

static bool prepare(struct trained_network *p, struct error *err)
{
    const struct pretrain_settings *s = p->settings;
    describe(p, &p->identity);
    if (!checkpoint_find(&p->start, s->loop.out, s->loop.resume_from, p->identity.data, err))
        return false;
    int asked = s->precision;
    if (!checkpoint_precision(&p->start, p->be, &asked, err))
        return false;
    enum dtype precision = backend_precision(p->be, asked);
    struct treenn *net = treenn_create(s->shape, p->be, true, err);
    p->wdl_head = (struct wdl_head){net, s->targets, .unweighted = s->unweighted};
    if (!net || !treenn_make_room(net, &p->memory, TOTALS * sizeof(float), err))
        return false;
    net->precision = precision;
    net->memory_limit = s->memory_limit;
    treenn_initialise(net, s->loop.seed);
    p->trainable = (struct trainable){&net->parameters,
                                      {p->trees.count[SPLIT_TRAIN], p->trees.count[SPLIT_VALIDATION]},
                                      {precision, .micro_batch = pass_states(p)},
                                      TREENN_WEIGHTS,
                                      arena_mat(&p->memory, F32, 1, TOTALS),
                                      run,
                                      save,
                                      label};
    backend_announce(p->be, precision);
    return optimizer_open(&p->optimizer, s->loop.optimizer, &net->parameters, err);
}

static bool train(struct trained_network *p, struct filter *filter, struct error *err)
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
    treenn_config_emit(&net->shape, facts);
    emit_long(facts, "parameters", net->parameters.size);
    emit_long(facts, "encoder_parameters", net->parameters.list[net->layers[HEAD_PARENT].weight].offset);
    emit_close(facts, '}');
    backend_emit(p->be, net->precision, facts);
    return true;
}

bool pretrain(const struct pretrain_settings *s, struct filter *filter, struct error *err)
{
    struct trained_network p = {.settings = s,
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
