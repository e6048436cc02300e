/* The body of stop-eval: compares stopping rules (stop/rule.h). It fits one baseline of each built-in kind on
 * the training episodes, and then runs the baselines and the user's rules on the held-out episodes. */
#pragma once

#include "stream/filter.h"

struct stop_eval_settings {
    struct string_list rules; /* each is RULE or NAME=RULE */
    int split;                /* the enum split to evaluate on, or -1 for both validation and test */
    long jobs;
};

/* Writes each held-out episode with `rules_id` and `stops`, which has every rule's stop and return. Fails if
 * there is no held-out episode. */
bool stop_eval_run(const struct stop_eval_settings *settings, struct filter *filter, struct error *err);
