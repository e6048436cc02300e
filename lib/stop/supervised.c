/* Learning from the oracle, a step at a time: loss = squares * (urge - A)^2 + sign * BCE(urge, A > 0). */
#include "base/memory.h"
#include "stop/stop_metrics.h"
#include "stop/stop_trainer.h"

struct example {
    const struct search_state *state;
    double advantage;
};

static bool learn_batch(struct stop_trainer *trainer, const struct example *examples, long size, double *loss,
                        struct error *err)
{
    const struct stop_trainer_settings *s = trainer->settings;
    double squares = predicts_advantage(&s->design);
    double sign = s->design.method == STOP_ADVANTAGE ? s->sign_weight : 1 - squares;
    for (const struct example *pass = examples; pass < examples + size; pass += MLP_ROWS) {
        int count = (int)MIN(MLP_ROWS, examples + size - pass);
        const struct search_state *states[MLP_ROWS];
        struct controller_output outputs[MLP_ROWS];
        for (int i = 0; i < count; i++)
            states[i] = pass[i].state;
        if (!controller_forward(trainer->controller, states, count, outputs, err))
            return false;
        for (int i = 0; i < count; i++) {
            double continue_score = outputs[i].continue_score, error = continue_score - pass[i].advantage;
            bool goes_on = pass[i].advantage > 0;
            *loss += squares * error * error + sign * neg_logprob(continue_score, goes_on);
            double slope = 2 * squares * error + sign * (sigmoid(continue_score) - goes_on);
            outputs[i] = (struct controller_output){.continue_score = (float)(slope / (double)size)};
        }
        controller_backward(trainer->controller, outputs);
    }
    stop_trainer_update(trainer);
    return true;
}

bool fit_supervised(struct stop_trainer *trainer, struct error *err)
{
    const struct episodes *training = trainer->training;
    struct example *examples = xcalloc(training->steps, sizeof *examples);
    long count = 0, size = trainer->settings->batch_size;
    for (const struct episode *e = training->list; e < training->list + training->count; e++)
        for (int t = 0; t < e->length; t++)
            examples[count++] = (struct example){&e->states[t], e->step_rewards[t].advantage};

    /* Each round shuffles the order of the one before, so a resumed run repeats the finished rounds'
     * shuffles. */
    struct rng replay = first_rng(trainer->settings);
    for (long round = 0; round < trainer->rounds_done; round++)
        rng_shuffle(&replay, examples, count, sizeof *examples);

    struct str members = {0};
    bool ok = true;
    while (ok && trainer->rounds_done < trainer->settings->epochs) {
        double loss = 0;
        rng_shuffle(&trainer->rng, examples, count, sizeof *examples);
        for (long first = 0; ok && first < count; first += size)
            ok = learn_batch(trainer, examples + first, MIN(size, count - first), &loss, err);
        emit_double(&members, "loss", loss / (double)count);
        ok = ok && stop_trainer_end_round(trainer, &members, err);
    }
    str_free(&members);
    free(examples);
    return ok;
}
