/* A whole run of stop-eval: the baselines are fitted on the training episodes, and then every rule meets
 * those that were held out. */
#pragma once

#include "stream/filter.h"

struct stop_eval_settings {
    struct string_list rules; /* as stop/rule.h reads them, each perhaps after "NAME=" */
    int split;                /* the one to judge on; -1 for validation and test */
    long jobs;
};

bool stop_eval_run(const struct stop_eval_settings *settings, struct filter *filter, struct error *err);
