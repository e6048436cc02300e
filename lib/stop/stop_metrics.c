#include "stop/stop_metrics.h"

void stop_metrics_add(struct stop_metrics *metrics, const struct episode *e, const float *continue_scores)
{
    int stop = first_halt(continue_scores, e->length);
    metrics->episodes++;
    metrics->regret += episode_regret(e, stop);
    metrics->stops += stop;
    metrics->exact_stops += stop == e->oracle_stop;
    for (int t = 0; t < e->length; t++) {
        double advantage = e->step_rewards[t].advantage, error = continue_scores[t] - advantage;
        bool continues = advantage > 0, agrees = continues == (continue_scores[t] > 0);
        metrics->steps++;
        metrics->squared_error += error * error;
        metrics->absolute_error += fabs(error);
        metrics->squared_advantage += advantage * advantage;
        metrics->cross_entropy += neg_logprob(continue_scores[t], continues);
        metrics->by_action[continues][agrees]++;
        if (t < SCORED_STEPS)
            metrics->by_step[t][agrees]++;
    }
}

static double accuracy(const double counts[static 2])
{
    return counts[true] / (counts[false] + counts[true]);
}

void stop_metrics_emit(const struct stop_metrics *metrics, bool predicts_advantage, struct str *out)
{
    const double *halting = metrics->by_action[false], *continuing = metrics->by_action[true];
    emit_double(out, "regret", metrics->regret / metrics->episodes);
    emit_double(out, "expansions", 1 + metrics->stops / metrics->episodes);
    emit_double(out, "exact_stop", metrics->exact_stops / metrics->episodes);
    emit_double(out, "accuracy", (halting[true] + continuing[true]) / metrics->steps);
    emit_double(out, "majority_accuracy",
                fmax(halting[0] + halting[1], continuing[0] + continuing[1]) / metrics->steps);
    emit_double(out, "balanced_accuracy", (accuracy(halting) + accuracy(continuing)) / 2);
    emit_double(out, "first_step_accuracy", accuracy(metrics->by_step[0]));
    emit_open(out, "accuracy_by_step", '[');
    for (int t = 0; t < SCORED_STEPS; t++)
        emit_double(out, NULL, accuracy(metrics->by_step[t]));
    emit_close(out, ']');
    if (!predicts_advantage)
        return;
    emit_double(out, "mse", metrics->squared_error / metrics->steps);
    emit_double(out, "zero_mse", metrics->squared_advantage / metrics->steps);
    emit_double(out, "mae", metrics->absolute_error / metrics->steps);
}
