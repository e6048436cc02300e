/* Work in parallel, results in input order.
 *
 * The caller keeps `slots` pieces of work, and they go round: read, work, write. One thread reads at a time
 * and one writes at a time, both in input order; a read, a write and any amount of work may overlap. */
#pragma once

#include <stdbool.h>

struct parallel_map {
    int jobs, slots; /* slots >= jobs: the spare ones let others go on past a slow piece */
    void *context;
    bool (*read)(void *context, int slot);             /* false at the end, with nothing in the slot */
    void (*work)(void *context, int slot, int worker); /* worker < jobs names the thread */
    bool (*write)(void *context, int slot);            /* false to stop: no later slot is written */
};

void parallel_map_run(const struct parallel_map *plan);

int processor_count(void); /* those that this process may use, within its CPU quota */
