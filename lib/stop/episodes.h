/* Loads stop-oracle's records as episodes in memory. Each step of an episode has an observation
 * (stop/search_state.h), and a reward, a cost and an advantage (stop/oracle.h). */
#pragma once

#include "stop/oracle_record.h"
#include "stop/search_state.h"

/* The settings that produced an episode. All the episodes of one data set must agree on them. */
struct episode_source {
    char search_id[32], cost_model[96], filters[1024];
};

/* Adds the three fields to an open JSON object. */
void episode_source_emit(const struct episode_source *source, struct str *out);

struct episode {
    struct search_state *states;      /* (length) */
    struct step_reward *step_rewards; /* (length) */
    int length, oracle_stop;
};

/* Returns the oracle's return less the return of halting at `stop`. */
static inline double episode_regret(const struct episode *e, int stop)
{
    return oracle_value(e->step_rewards) - stop_return(e->step_rewards, stop);
}

/* The episodes of one split. */
struct episodes {
    struct episode *list;
    int count;
    long steps; /* the sum of the episodes' lengths */
    size_t capacity;
};

/* A data set, which owns its episodes' arrays, trees and encodings. The caller sets the first two fields and
 * zeroes the rest. */
struct episode_set {
    struct treenn *encoder; /* borrowed; if not NULL, every state's encoding is computed on loading */
    bool keep_trees;        /* if false, a state's tree is freed as soon as a different tree is read */

    struct episode_source source;
    struct episodes by_split[SPLIT_COUNT];

    /* Private. */
    struct shared_tree *latest;
    struct oracle_record oracle;
};

/* Checks that the record has the same episode_source as the records before it, and reads its split. Returns
 * false after setting record->bad. */
bool episode_set_check_record(struct episode_set *dataset, struct record *record, enum split *split);

/* Adds a checked record to `split`. Returns the episode, which may move at the next call, or NULL after
 * setting either record->bad or err. */
const struct episode *episode_set_add(struct episode_set *dataset, struct record *record, enum split split,
                                      struct error *err);

/* Removes all the episodes, but keeps `source`. */
void episode_set_clear(struct episode_set *dataset);
void episode_set_free(struct episode_set *dataset);
