/* Bottom-k sampling: a uniform sample of k items from a stream, in one pass and with memory for 2k items.
 *
 * The caller gives each item a seeded hash, and the sample is the k items with the lowest distinct hashes. So
 * the sample does not depend on the order of the items or on repeats, and a smaller sample is a subset of a
 * larger. */
#pragma once

#include <stdint.h>

#include "stream/filter.h"

/* Start from a zeroed struct, and set the sample size. */
struct bottom_k {
    size_t k; /* the sample size; at least 1 */

    /* Private. */
    struct bottom_k_item *items;
    size_t count, capacity;
    size_t sorted; /* the number of leading items that are in order and distinct */
};

/* Offers an item to the sample, which copies `line` if it keeps the item. The line must end with its LF.
 * `line` may be NULL if bottom_k_write will not be called. */
void bottom_k_add(struct bottom_k *sample, uint64_t hash, const char *line, size_t length);

/* Call the next three functions only after the last bottom_k_add. */

/* Returns the number of items in the sample: k, or fewer if there were not that many distinct hashes. */
size_t bottom_k_count(struct bottom_k *sample);

/* Returns whether an item is in the sample. `hash` must have been passed to bottom_k_add. */
bool bottom_k_has(struct bottom_k *sample, uint64_t hash);

/* Writes the sampled lines in order of their hashes, so that the first n lines are also a uniform sample. */
void bottom_k_write(struct bottom_k *sample, struct filter *filter);

void bottom_k_free(struct bottom_k *sample);
