#include "train/optimizer.h"

#include <math.h>

#include "base/memory.h"

static const double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;

static void lay_out(struct optimizer *o)
{
    o->m = arena_mat(&o->memory, F32, 1, (int)o->parameters->size);
    o->v = arena_mat(&o->memory, F32, 1, (int)o->parameters->size);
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

double optimizer_rate(const struct optimizer_settings *settings, long step, long steps)
{
    double done = (double)step - 1, warmup = ceil(settings->warmup_ratio * (double)steps);
    if (done < warmup)
        return settings->learning_rate * done / warmup;
    double progress = (done - warmup) / fmax(1, (double)steps - warmup);
    const double factors[] = {
        [SCHEDULE_LINEAR] = 1 - progress,
        [SCHEDULE_COSINE] = (1 + cos(M_PI * progress)) / 2,
        [SCHEDULE_CONSTANT] = 1,
    };
    return settings->learning_rate * factors[settings->schedule];
}

void optimizer_step(const struct optimizer *o, long step, double rate, struct mat squares)
{
    const struct parameters *set = o->parameters;
    double limit = o->settings.max_grad_norm;
    const struct adamw update = {
        .rate = (float)rate,
        .beta1 = (float)beta1,
        .beta2 = (float)beta2,
        .epsilon = (float)epsilon,
        .decay = (float)o->settings.weight_decay,
        /* Of the rounded betas, which are what the moments are made with: 1 - 0.999f is not 0.001. */
        .correction1 = (float)(1 - pow((float)beta1, (double)step)),
        .correction2 = (float)(1 - pow((float)beta2, (double)step)),
        .max_norm = limit > 0 ? (float)limit : INFINITY,
    };
    set->be->ops->sum_squares(set->be, squares, set->gradient);
    set->be->ops->adamw(set->be, set->value, o->m, o->v, set->gradient, squares, &update);
    parameters_publish(set);
}

bool optimizer_save(const struct optimizer *o, const char *folder, struct error *err)
{
    return parameters_save(o->parameters, o->m, folder, "adam_m.safetensors", err) &&
           parameters_save(o->parameters, o->v, folder, "adam_v.safetensors", err);
}

bool optimizer_load(const struct optimizer *o, const char *folder, struct error *err)
{
    return parameters_load(o->parameters, o->m, folder, "adam_m.safetensors", err) &&
           parameters_load(o->parameters, o->v, folder, "adam_v.safetensors", err);
}
