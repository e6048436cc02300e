/* stop-oracle's records in memory: at each step of an episode, what a rule may know and what is at stake. */
#pragma once

#include "stop/oracle_record.h"
#include "stop/search_state.h"

/* What the episodes of one study have in common. */
struct study {
    char search_id[32], cost_model[96], filters[1024];
};

void study_emit(const struct study *study, struct str *out);

struct episode {
    struct moment *moments;
    struct stake *stakes;
    int length, oracle_stop;
};

static inline double episode_regret(const struct episode *e, int stop)
{
    return oracle_value(e->stakes) - stop_return(e->stakes, stop);
}

struct episodes {
    struct episode *list;
    int count;
    long steps;
    size_t capacity;
};

struct syllabus {           /* zeroed at first, but for these two; it owns all that its episodes point to */
    struct treenn *encoder; /* or NULL: gives each moment its encoding */
    bool keeps_trees;       /* otherwise a moment's tree is whole only until another is read */

    struct study study;
    struct episodes of[SPLIT_COUNT];

    /* Private. */
    struct grove *latest;
    struct verdict verdict;
};

/* The record's split, if it belongs to the same study as those before it. False after setting record->bad. */
bool syllabus_admit(struct syllabus *syllabus, struct record *record, enum split *split);

/* Adds an admitted record to that split. NULL after setting record->bad, or err. */
const struct episode *syllabus_add(struct syllabus *syllabus, struct record *record, enum split split,
                                   struct error *err);

void syllabus_clear(struct syllabus *syllabus); /* forgets the episodes */
void syllabus_free(struct syllabus *syllabus);
