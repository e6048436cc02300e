/* The oracle's solution of an episode (stop/oracle.h) as fields of a record. stop-oracle writes the fields,
 * and stop-train, stop-eval and report read them. docs/studies.md#stop-oracle lists them. */
#pragma once

#include "stop/episode_filter.h"
#include "stream/filter.h"

struct oracle_settings {
    struct cost_settings cost;
    struct episode_filter episode_filter;
    long budget; /* in steps; under COST_BUDGET, 0 gives each tree ten episodes with sampled budgets */
    long seed;   /* for sampling budgets */
};

/* The body of stop-oracle. It turns each input tree into episodes, solves them, and writes a record for each
 * episode that passes the episode filter. */
void oracle_records_write(struct filter *filter, struct oracle_settings *settings);

/* Zero-initialise this before the first read. Later reads reuse step_rewards, which the caller frees. */
struct oracle_record {
    struct step_reward *step_rewards; /* (length) */
    int length, stop;                 /* the number of steps, and the step at which the oracle halts */
    int budget;                       /* 0 for none */
    size_t capacity;
};

/* Reads a record that stop-oracle wrote. Returns false after setting record->bad. */
bool oracle_record_read(struct record *record, struct oracle_record *oracle);
