/* A bottom-k sample, in one pass and in memory for twice its size. An item's hash is its ticket and the
 * lowest tickets win, so neither the order of the items nor a repeated one changes the result. */
#pragma once

#include <stdint.h>

#include "stream/filter.h"

struct bottom_k { /* zeroed at first, but for the places */
    size_t places;

    struct priority *priorities;
    size_t count, capacity;
    size_t sorted; /* the first so many tickets are in order and distinct */
};

/* Copies the line, which ends with its LF. A caller that only asks which hashes won gives NULL. */
void bottom_k_add(struct bottom_k *lottery, uint64_t hash, const char *line, size_t length);

/* These follow the last entry. */
size_t bottom_k_count(struct bottom_k *lottery);            /* of winners */
bool bottom_k_has(struct bottom_k *lottery, uint64_t hash); /* for a hash that was entered */

/* Writes the winning lines, lowest ticket first, so that their head is a fair sample too. */
void bottom_k_write(struct bottom_k *lottery, struct filter *filter);

void bottom_k_free(struct bottom_k *lottery);
