/* The oracle's verdict in a record: what stop-oracle adds, and what those after it read. */
#pragma once

#include "stop/episode_filter.h"
#include "stream/filter.h"

struct oracle_settings {
    struct cost_settings cost;
    struct sieve sieve;
    long budget; /* 0 for ten, drawn for each tree */
    long seed;
};

/* Writes the episodes of every record. */
void verdicts_write(struct filter *filter, struct oracle_settings *settings);

struct verdict { /* zeroed at first; reading again reuses `stakes`, which the owner frees */
    struct stake *stakes;
    int length, stop;
    int budget; /* 0 for none */
    size_t capacity;
};

bool verdict_read(struct record *record, struct verdict *verdict); /* false after setting record->bad */
