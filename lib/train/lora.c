#include "train/lora.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "model/peft.h"

struct lora_run {
    const struct lora_settings *settings;
    struct adapter_card card; /* zeroed for a new adapter, but for its shape */
    struct backend *be;
    struct model *model;
    struct dataset data;
    struct str identity;
    struct checkpoint start;
    struct adapter *adapter;
    struct optimizer optimizer;
    struct learner *learner;
};

static bool choose_shape(struct lora_run *run, struct error *err)
{
    const struct lora_settings *s = run->settings;
    struct lora_shape *shape = &run->card.shape;
    if (!s->adapter) {
        *shape = (struct lora_shape){s->rank ? (int)s->rank : DEFAULT_RANK,
                                     s->alpha ? s->alpha : DEFAULT_ALPHA, false};
        return true;
    }
    return adapter_card_read(&run->card, s->adapter, err) &&
           (((!s->rank || s->rank == shape->rank) && (!s->alpha || s->alpha == shape->alpha)) ||
            fail(err, "%s has rank %d and alpha %g, which --rank and --alpha cannot change", s->adapter,
                 shape->rank, shape->alpha));
}

/* The model comes before the input, which may take hours to arrive. */
static bool read_inputs(struct lora_run *run, struct filter *filter, struct error *err)
{
    const struct lora_settings *s = run->settings;
    run->data = (struct dataset){s->objective, .teacher_temperature = s->teacher_temperature};
    return choose_shape(run, err) &&
           (run->be = backend_open(s->device, UNUSABLE_CARD_FAILS, (int)s->jobs, err)) &&
           (run->model = adapter_base_open(&run->card, s->model, s->revision, err)) &&
           model_load(run->model, run->be, WEIGHTS_COPIED, err) && folder_create(s->loop.out, err) &&
           dataset_read(&run->data, filter, run->model, s->loop.out, err) &&
           (s->policy.packing != PACKING_NAIVE || run->data.objective == OBJECTIVE_HARD ||
            fail(err, "--packing naive is for the hard objective only"));
}

static void describe(struct lora_run *run)
{
    const struct lora_settings *s = run->settings;
    struct str *out = &run->identity;
    emit_open(out, NULL, '{');
    emit_string(out, "input_sha256", run->data.sha256.hex);
    emit_string(out, "model_id", run->model->id.hex);
    emit_string(out, "adapter_sha256", s->adapter ? run->card.sha256.hex : NULL);
    emit_long(out, "rank", run->card.shape.rank);
    emit_double(out, "alpha", run->card.shape.alpha);
    emit_choice(out, "objective", OBJECTIVE_WORDS, run->data.objective);
    emit_double(out, "teacher_temperature", s->teacher_temperature);
    emit_double(out, "student_temperature", s->policy.student_temperature);
    emit_double(out, "hard_weight", s->policy.hard_weight);
    emit_choice(out, "packing", PACKING_WORDS, s->policy.packing);
    emit_choice(out, "loss", LOSS_WORDS, s->policy.loss);
    loop_settings_emit(&s->loop, out);
    emit_close(out, '}');
}

/* A resumed run keeps its plan, unless told to make do with less. */
static struct plan first_plan(const struct lora_run *run)
{
    const struct lora_settings *s = run->settings;
    const struct plan *was = &run->start.plan;
    int wanted = run->start.folder ? (int)was->precision : s->precision;
    bool naive = s->policy.packing == PACKING_NAIVE; /* new chains would teach it to ignore its neighbours */
    struct plan plan = {backend_precision(run->be, wanted),
                        s->micro_batch ? (int)s->micro_batch : DEFAULT_MICRO_BATCH, false, naive};
    if (run->start.folder)
        plan = (struct plan){plan.precision, was->micro_batch, was->recompute, was->one_order};
    plan.micro_batch = (int)MIN(plan.micro_batch,
                                MIN(s->loop.batch_size, s->micro_batch ? s->micro_batch : plan.micro_batch));
    plan.recompute |= s->recompute;
    return plan;
}

static bool prepare(struct lora_run *run, struct error *err)
{
    const struct lora_settings *s = run->settings;
    describe(run);
    if (!checkpoint_find(&run->start, s->loop.out, s->loop.resume_from, run->identity.data, err))
        return false;
    struct plan plan = first_plan(run);
    if (run->start.folder && s->precision >= 0 && s->precision != (int)plan.precision && !run->be->lacks_bf16)
        return fail(err, "%s: cannot resume: it was made with the other --precision", run->start.folder);
    backend_announce(run->be, plan.precision);
    if (s->adapter)
        run->adapter = adapter_load(run->model, s->adapter, &run->card, plan.precision, true, err);
    else if ((run->adapter = adapter_create(run->model, run->card.shape, NULL, plan.precision, true, err)))
        adapter_randomise(run->adapter, s->loop.seed);
    if (!run->adapter || !optimizer_open(&run->optimizer, s->loop.optimizer, &run->adapter->parameters, err))
        return false;
    run->learner = policy_create(run->adapter, &run->data, s->policy, plan);
    if (!policy_fit(run->learner, backend_limit(run->be, s->memory_limit), err))
        return false;

    if (run->start.folder && run->learner->plan.micro_batch != run->start.plan.micro_batch)
        note("the run had passes of %d: results will differ by rounding", run->start.plan.micro_batch);
    if (run->card.template && strcmp(run->card.template, run->data.template) != 0)
        note("%s was trained with another prompt; the new adapter keeps the records' own", s->adapter);
    if (s->policy.packing == PACKING_NAIVE)
        note("naive packing lets attention cross examples; it is here to show that failure");
    return true;
}

static bool train(struct lora_run *run, struct filter *filter, struct error *err)
{
    struct str *facts = &filter->facts;
    const struct loop loop = {&run->settings->loop, run->identity.data, run->learner, &run->optimizer,
                              &run->start};
    emit_open(facts, "training", '{');
    if (!loop_run(&loop, filter, facts, err))
        return false;
    policy_emit(run->learner, facts);
    dataset_emit(&run->data, facts);
    emit_close(facts, '}');
    model_emit(run->model, facts);
    backend_emit(run->be, run->learner->plan.precision, facts);

    struct adapter_card card;
    char *final = xformat("%s/final", run->settings->loop.out);
    if (adapter_card_read(&card, final, err)) {
        adapter_card_emit(&card, final, facts);
        note("the adapter is in %s", final);
    }
    adapter_card_free(&card);
    free(final);
    return !err->failed;
}

bool lora_train(const struct lora_settings *settings, struct filter *filter, struct error *err)
{
    struct lora_run run = {.settings = settings};
    bool ok = read_inputs(&run, filter, err) && prepare(&run, err) && train(&run, filter, err);
    policy_free(run.learner);
    optimizer_close(&run.optimizer);
    adapter_free(run.adapter);
    free(run.start.folder);
    str_free(&run.identity);
    dataset_free(&run.data);
    model_close(run.model);
    backend_close(run.be);
    adapter_card_free(&run.card);
    return ok;
}
