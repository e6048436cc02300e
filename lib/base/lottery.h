/* A seeded sample of lines, in one pass and in memory for twice its size. A line's hash is its ticket and the
 * lowest tickets win, so neither the order of the lines nor a repeated one changes the result. */
#pragma once

#include <stdint.h>

#include "base/filter.h"

struct lottery { /* zeroed at first, but for the seed and the places */
    uint64_t seed;
    size_t places;

    struct ticket *tickets;
    size_t count, capacity;
    bool full; /* tickets[places - 1] is then the highest that can still win */
};

void lottery_enter(struct lottery *lottery, const char *lines); /* each ends with its LF */

/* Writes the winners, lowest ticket first, so that their head is a fair sample too. Frees them. */
void lottery_write(struct lottery *lottery, struct filter *filter);
