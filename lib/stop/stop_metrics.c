#include "stop/stop_metrics.h"

void stop_metrics_add(struct stop_metrics *card, const struct episode *e, const float *continue_scores)
{
    int stop = first_halt(continue_scores, e->length);
    card->episodes++;
    card->regret += episode_regret(e, stop);
    card->stops += stop;
    card->exact_stops += stop == e->oracle_stop;
    for (int t = 0; t < e->length; t++) {
        double advantage = e->step_rewards[t].advantage, error = continue_scores[t] - advantage;
        bool goes_on = advantage > 0, agrees = goes_on == (continue_scores[t] > 0);
        card->steps++;
        card->squared_error += error * error;
        card->absolute_error += fabs(error);
        card->squared_advantage += advantage * advantage;
        card->cross_entropy += neg_logprob(continue_scores[t], goes_on);
        card->by_action[goes_on][agrees]++;
        if (t < SCORED_STEPS)
            card->by_step[t][agrees]++;
    }
}

static double accuracy(const double counts[static 2])
{
    return counts[true] / (counts[false] + counts[true]);
}

void stop_metrics_emit(const struct stop_metrics *c, bool predicts_advantage, struct str *out)
{
    const double *halting = c->by_action[false], *going = c->by_action[true];
    emit_double(out, "regret", c->regret / c->episodes);
    emit_double(out, "expansions", 1 + c->stops / c->episodes);
    emit_double(out, "exact_stop", c->exact_stops / c->episodes);
    emit_double(out, "accuracy", (halting[true] + going[true]) / c->steps);
    emit_double(out, "majority_accuracy", fmax(halting[0] + halting[1], going[0] + going[1]) / c->steps);
    emit_double(out, "balanced_accuracy", (accuracy(halting) + accuracy(going)) / 2);
    emit_double(out, "first_step_accuracy", accuracy(c->by_step[0]));
    emit_open(out, "accuracy_by_step", '[');
    for (int t = 0; t < SCORED_STEPS; t++)
        emit_double(out, NULL, accuracy(c->by_step[t]));
    emit_close(out, ']');
    if (!predicts_advantage)
        return;
    emit_double(out, "mse", c->squared_error / c->steps);
    emit_double(out, "zero_mse", c->squared_advantage / c->steps);
    emit_double(out, "mae", c->absolute_error / c->steps);
}
