/* Processes a stream of items on several threads, and delivers the results in input order.
 *
 * The caller owns a ring of `slots` buffers, and supplies three callbacks. Each item is read into a slot,
 * worked on there, and written from there, after which the slot is reused. Only one thread reads at a time
 * and only one writes at a time, both in input order. A read, a write and any number of work calls may
 * overlap. */
#pragma once

#include <stdbool.h>

struct parallel_map {
    int jobs;      /* the number of threads, including the caller's */
    int slots;     /* at least `jobs`; spare slots keep the other threads busy during one slow item */
    void *context; /* passed to each callback */

    /* Fills the slot with the next item. Returns false at the end of the input, and the slot is then
     * unused. */
    bool (*read)(void *context, int slot);

    /* Processes the slot. `worker`, from 0 to jobs - 1, identifies the calling thread. */
    void (*work)(void *context, int slot, int worker);

    /* Consumes the slot's result. Returns false to stop early; no later item is then written. */
    bool (*write)(void *context, int slot);
};

/* Returns after the last item is written, or after `write` has stopped the run. */
void parallel_map_run(const struct parallel_map *map);

/* Returns the number of processors that this process may use, given its affinity mask and CPU quota. */
int processor_count(void);
