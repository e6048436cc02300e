/* Supervised training of a controller, for the methods "advantage" and "probe". Each step of each episode is
 * one example. With A the oracle's advantage, and the score also read as a logit:
 *
 *   loss = mse_weight * (score - A)^2 + bce_weight * binary_cross_entropy(score, A > 0)
 *
 * "advantage" uses the weights 1 and --sign-weight. A probe uses only the term for its target. */
#include "base/memory.h"
#include "stop/stop_metrics.h"
#include "stop/stop_trainer.h"

struct example {
    const struct search_state *state;
    double advantage;
};

/* Takes one optimiser step on the mean loss of `size` examples, accumulating the gradient over chunks of
 * MLP_ROWS. Adds the sum of their losses to *loss. */
static bool train_batch(struct stop_trainer *trainer, const struct example *examples, long size, double *loss,
                        struct error *err)
{
    const struct stop_trainer_settings *s = trainer->settings;
    double mse_weight = predicts_advantage(&s->config);
    double bce_weight = s->config.method == STOP_ADVANTAGE ? s->sign_weight : 1 - mse_weight;
    for (const struct example *chunk = examples; chunk < examples + size; chunk += MLP_ROWS) {
        int count = (int)MIN(MLP_ROWS, examples + size - chunk);
        const struct search_state *states[MLP_ROWS];
        struct controller_output outputs[MLP_ROWS];
        for (int i = 0; i < count; i++)
            states[i] = chunk[i].state;
        if (!controller_forward(trainer->controller, states, count, outputs, err))
            return false;
        for (int i = 0; i < count; i++) {
            double continue_score = outputs[i].continue_score, error = continue_score - chunk[i].advantage;
            bool continues = chunk[i].advantage > 0;
            *loss += mse_weight * error * error + bce_weight * neg_logprob(continue_score, continues);
            double gradient = 2 * mse_weight * error + bce_weight * (sigmoid(continue_score) - continues);
            outputs[i] = (struct controller_output){.continue_score = (float)(gradient / (double)size)};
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

    /* Each round shuffles the previous round's order, so a resumed run must repeat the earlier shuffles. */
    struct rng replay = initial_rng(trainer->settings);
    for (long round = 0; round < trainer->rounds_done; round++)
        rng_shuffle(&replay, examples, count, sizeof *examples);

    struct str fields = {0};
    bool ok = true;
    while (ok && trainer->rounds_done < trainer->settings->epochs) {
        double loss = 0;
        rng_shuffle(&trainer->rng, examples, count, sizeof *examples);
        for (long first = 0; ok && first < count; first += size)
            ok = train_batch(trainer, examples + first, MIN(size, count - first), &loss, err);
        emit_double(&fields, "loss", loss / (double)count);
        ok = ok && stop_trainer_end_round(trainer, &fields, err);
    }
    str_free(&fields);
    free(examples);
    return ok;
}
