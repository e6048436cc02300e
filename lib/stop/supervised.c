/* Learning from the oracle, a step at a time: loss = squares * (urge - A)^2 + sign * BCE(urge, A > 0). */
#include "base/memory.h"
#include "stop/stop_metrics.h"
#include "stop/stop_trainer.h"

struct example {
    const struct moment *moment;
    double advantage;
};

static bool learn_batch(struct coach *coach, const struct example *examples, long size, double *loss,
                        struct error *err)
{
    const struct coach_settings *s = coach->settings;
    double squares = predicts_advantage(&s->design);
    double sign = s->design.method == STOP_ADVANTAGE ? s->sign_weight : 1 - squares;
    for (const struct example *pass = examples; pass < examples + size; pass += MLP_ROWS) {
        int count = (int)MIN(MLP_ROWS, examples + size - pass);
        const struct moment *moments[MLP_ROWS];
        struct output outputs[MLP_ROWS];
        for (int i = 0; i < count; i++)
            moments[i] = pass[i].moment;
        if (!controller_forward(coach->controller, moments, count, outputs, err))
            return false;
        for (int i = 0; i < count; i++) {
            double urge = outputs[i].urge, error = urge - pass[i].advantage;
            bool goes_on = pass[i].advantage > 0;
            *loss += squares * error * error + sign * surprise(urge, goes_on);
            double slope = 2 * squares * error + sign * (sigmoid(urge) - goes_on);
            outputs[i] = (struct output){.urge = (float)(slope / (double)size)};
        }
        controller_backward(coach->controller, outputs);
    }
    coach_update(coach);
    return true;
}

bool fit_supervised(struct coach *coach, struct error *err)
{
    const struct episodes *training = coach->training;
    struct example *examples = xcalloc(training->steps, sizeof *examples);
    long count = 0, size = coach->settings->batch_size;
    for (const struct episode *e = training->list; e < training->list + training->count; e++)
        for (int t = 0; t < e->length; t++)
            examples[count++] = (struct example){&e->moments[t], e->stakes[t].advantage};

    /* Each round shuffles the order of the one before, so a resumed run repeats the finished rounds'
     * shuffles. */
    struct rng replay = first_rng(coach->settings);
    for (long round = 0; round < coach->rounds_done; round++)
        rng_shuffle(&replay, examples, count, sizeof *examples);

    struct str members = {0};
    bool ok = true;
    while (ok && coach->rounds_done < coach->settings->epochs) {
        double loss = 0;
        rng_shuffle(&coach->rng, examples, count, sizeof *examples);
        for (long first = 0; ok && first < count; first += size)
            ok = learn_batch(coach, examples + first, MIN(size, count - first), &loss, err);
        emit_double(&members, "loss", loss / (double)count);
        ok = ok && coach_end_round(coach, &members, err);
    }
    str_free(&members);
    free(examples);
    return ok;
}
