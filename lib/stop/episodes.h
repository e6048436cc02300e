/* stop-oracle's records in memory: at each step of an episode, what a rule may know and what is at stake. */
#pragma once

#include "stop/oracle_record.h"
#include "stop/search_state.h"

/* What the episodes of one study have in common. */
struct episode_source {
    char search_id[32], cost_model[96], filters[1024];
};

void episode_source_emit(const struct episode_source *source, struct str *out);

struct episode {
    struct search_state *states;
    struct step_reward *step_rewards;
    int length, oracle_stop;
};

static inline double episode_regret(const struct episode *e, int stop)
{
    return oracle_value(e->step_rewards) - stop_return(e->step_rewards, stop);
}

struct episodes {
    struct episode *list;
    int count;
    long steps;
    size_t capacity;
};

struct episode_set {        /* zeroed at first, but for these two; it owns all that its episodes point to */
    struct treenn *encoder; /* or NULL: gives each moment its encoding */
    bool keeps_trees;       /* otherwise a moment's tree is whole only until another is read */

    struct episode_source source;
    struct episodes of[SPLIT_COUNT];

    /* Private. */
    struct grove *latest;
    struct oracle_record verdict;
};

/* The record's split, if it belongs to the same study as those before it. False after setting record->bad. */
bool episode_set_admit(struct episode_set *dataset, struct record *record, enum split *split);

/* Adds an admitted record to that split. NULL after setting record->bad, or err. */
const struct episode *episode_set_add(struct episode_set *dataset, struct record *record, enum split split,
                                      struct error *err);

void episode_set_clear(struct episode_set *dataset); /* forgets the episodes */
void episode_set_free(struct episode_set *dataset);
