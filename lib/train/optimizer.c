#include "train/optimizer.h"

#include <math.h>

#include "base/memory.h"

static const double epsilon = 1e-8;

static void lay_out(struct optimizer *o)
{
    o->m = arena_mat(&o->memory, F32, 1, (int)o->parameters->size);
    o->v = arena_mat(&o->memory, F32, 1, (int)o->parameters->size);
    if (o->settings.method == OPTIMIZER_MUON)
        o->muon = muon_place(o->parameters, &o->memory);
}

bool optimizer_open(struct optimizer *o, struct optimizer_settings settings, struct parameters *parameters,
                    struct error *err)
{
    *o = (struct optimizer){settings, .parameters = parameters};
    lay_out(o);
    if (!backend_allocate(parameters->be, &o->memory, err))
        return false;
    lay_out(o);
    return true;
}

void optimizer_close(struct optimizer *o)
{
    if (o->parameters)
        backend_release(o->parameters->be, &o->memory);
}

long optimizer_warmup(const struct optimizer_settings *settings, long steps)
{
    return MAX((long)ceil(settings->warmup_ratio * (double)steps), settings->warmup_steps);
}

double optimizer_rate(const struct optimizer_settings *settings, long step, long steps)
{
    double done = (double)step - 1, warmup = (double)optimizer_warmup(settings, steps);
    if (done < warmup)
        return settings->learning_rate * done / warmup;
    double held = fmax(warmup, settings->hold_ratio * (double)steps);
    double progress = fmax(0, done - held) / fmax(1, (double)steps - held);
    const double factors[] = {
        [SCHEDULE_LINEAR] = 1 - progress,
        [SCHEDULE_COSINE] = (1 + cos(M_PI * progress)) / 2,
        [SCHEDULE_CONSTANT] = 1,
    };
    return settings->learning_rate *
           (settings->final_ratio + (1 - settings->final_ratio) * factors[settings->schedule]);
}

static void update_part(const struct optimizer *o, int first, int count, struct mat squares,
                        const struct adamw *update)
{
    const struct parameters *set = o->parameters;
    if (count)
        set->be->ops->adamw(set->be, mat_cols(set->value, first, count), mat_cols(o->m, first, count),
                            mat_cols(o->v, first, count), mat_cols(set->gradient, first, count), squares,
                            update);
}

static bool under_muon(const struct optimizer *o, const struct parameter *p)
{
    return p->offset >= o->muon.first && p->offset < o->muon.first + o->muon.count;
}

static void update_hidden(const struct optimizer *o, struct mat squares, const struct adamw *update)
{
    const struct parameters *set = o->parameters;
    struct mat direction = mat_cols(set->gradient, o->muon.first, o->muon.count);
    muon_direction(&o->muon, o->m, squares, update->max_norm);
    set->be->ops->blend(set->be, mat_cols(set->value, o->muon.first, o->muon.count), direction, NO_MAT,
                        &(struct blend){1 - update->rate * update->decay, -update->rate, .varies = true});
    set->be->ops->zero(set->be, direction);
}

void optimizer_step(const struct optimizer *o, long step, double rate, struct mat squares)
{
    const struct parameters *set = o->parameters;
    double limit = o->settings.max_grad_norm, beta1 = o->settings.beta1, beta2 = o->settings.beta2;
    struct adamw update = {
        .rate = (float)rate,
        .beta1 = (float)beta1,
        .beta2 = (float)beta2,
        .epsilon = (float)epsilon,
        .decay = (float)o->settings.weight_decay,
        /* Bias correction uses the FP32 betas, since the moments do: 1 - 0.999f is not 0.001. */
        .correction1 = (float)(1 - pow((float)beta1, (double)step)),
        .correction2 = (float)(1 - pow((float)beta2, (double)step)),
        .max_norm = limit > 0 ? (float)limit : INFINITY,
    };
    set->be->ops->sum_squares(set->be, squares, set->gradient);
    if (o->muon.count)
        update_hidden(o, squares, &update);
    /* One AdamW call serves each run of neighbouring parameters with the same weight decay. */
    for (const struct parameter *p = set->list, *next = p, *end = p + set->count; p < end; p = next) {
        while (next < end && next->vector == p->vector && under_muon(o, next) == under_muon(o, p))
            next++;
        update.decay = p->vector ? 0 : (float)o->settings.weight_decay;
        if (!under_muon(o, p))
            update_part(o, p->offset, (next < end ? next->offset : (int)set->size) - p->offset, squares,
                        &update);
    }
    parameters_sync(set);
}

bool optimizer_save(const struct optimizer *o, const char *folder, struct error *err)
{
    return parameters_save(o->parameters, o->m, folder, ADAM_M_FILE, err) &&
           parameters_save(o->parameters, o->v, folder, ADAM_V_FILE, err);
}

bool optimizer_load(const struct optimizer *o, const char *folder, struct error *err)
{
    return parameters_load(o->parameters, o->m, folder, ADAM_M_FILE, err) &&
           parameters_load(o->parameters, o->v, folder, ADAM_V_FILE, err);
}
