/* The filters that keep an episode or drop it. They read the future, and can reverse which rule wins, so each
 * episode names those that it passed. */
#pragma once

#include "base/options.h"
#include "stop/oracle.h"
#include "stream/record.h"

struct episode_filter { /* zeroed at first */
    double min_range, min_margin;
    bool no_returns, changed_only;
    long per_stop;

    long *kept; /* by split and oracle stop; the owner frees it */
};

// clang-format off
#define OPT_EPISODE_FILTER(s) \
    OPT_DOUBLE("min-range", &(s)->min_range, 0, 1e9, "drop trees whose halt rewards span less"), \
    OPT_FLAG("no-returns", &(s)->no_returns, "drop trees whose last best move was chosen, given up and chosen again"), \
    OPT_FLAG("changed-only", &(s)->changed_only, "drop trees whose last best move was best at first, or halfway"), \
    OPT_DOUBLE("min-margin", &(s)->min_margin, 0, 1e9, "drop episodes with an advantage nearer 0, up to the oracle's stop"), \
    OPT_LONG("per-stop", &(s)->per_stop, 1, OPTION_HUGE, "keep the first N episodes of each oracle stop in each split")
// clang-format on

/* Those that the record has passed before, then these; or "none". The caller frees it. */
char *episode_filter_describe(const struct episode_filter *sieve, const struct record *record);

/* Both are false for what is dropped, and after setting record->bad. */
bool episode_filter_keeps_tree(const struct episode_filter *sieve, struct record *record,
                               const struct step_reward *step_rewards, int length);
bool episode_filter_keeps_episode(struct episode_filter *sieve, struct record *record,
                                  const struct step_reward *step_rewards, int stop);
