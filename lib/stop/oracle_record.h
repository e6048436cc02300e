/* The oracle's verdict in a record: what stop-oracle adds, and what those after it read. */
#pragma once

#include "stop/episode_filter.h"
#include "stream/filter.h"

struct oracle_settings {
    struct cost_settings cost;
    struct episode_filter sieve;
    long budget; /* 0 for ten, drawn for each tree */
    long seed;
};

/* Writes the episodes of every record. */
void oracle_records_write(struct filter *filter, struct oracle_settings *settings);

struct oracle_record { /* zeroed at first; reading again reuses `stakes`, which the owner frees */
    struct step_reward *step_rewards;
    int length, stop;
    int budget; /* 0 for none */
    size_t capacity;
};

bool oracle_record_read(struct record *record,
                        struct oracle_record *verdict); /* false after setting record->bad */
