/* stop-oracle's filters, which drop episodes in which the choice of stop hardly matters. The filters use
 * hindsight and can change which rule wins, so each record lists the filters that it has passed. */
#pragma once

#include "base/options.h"
#include "stop/oracle.h"
#include "stream/record.h"

/* The options below describe the fields. A zero turns a filter off. */
struct episode_filter {
    double min_range, min_margin;
    bool no_returns, changed_only;
    long per_stop;

    long *kept; /* per_stop's counts, by oracle stop and split; NULL at first, and the caller frees it */
};

// clang-format off
#define OPT_EPISODE_FILTER(s) \
    OPT_DOUBLE("min-range", &(s)->min_range, 0, 1e9, "drop trees whose halt rewards span less than X"), \
    OPT_FLAG("no-returns", &(s)->no_returns, "drop trees whose final best move was best, then not, then best again"), \
    OPT_FLAG("changed-only", &(s)->changed_only, "drop trees whose final best move was best at the first or middle step"), \
    OPT_DOUBLE("min-margin", &(s)->min_margin, 0, 1e9, "drop episodes with |advantage| < X up to the oracle's stop"), \
    OPT_LONG("per-stop", &(s)->per_stop, 1, OPTION_HUGE, "keep the first N episodes of each oracle stop in each split")
// clang-format on

/* Returns the new value of the record's `filters` field: the filters that it passed earlier, followed by
 * these, or "none". The caller frees the string. */
char *episode_filter_describe(const struct episode_filter *filters, const struct record *record);

/* Applies min_range, no_returns and changed_only, which look at the whole tree. Returns false if the tree is
 * dropped, or after setting record->bad. */
bool episode_filter_keeps_tree(const struct episode_filter *filters, struct record *record,
                               const struct step_reward *step_rewards, int length);

/* Applies min_margin and per_stop to a solved episode, whose oracle halts at `stop`. Returns false if the
 * episode is dropped, or after setting record->bad. */
bool episode_filter_keeps_episode(struct episode_filter *filters, struct record *record,
                                  const struct step_reward *step_rewards, int stop);
