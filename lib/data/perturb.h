/* The same problem in another form: a position changed so that no good player's answer should suffer. */
#pragma once

#include "stream/filter.h"

struct perturb_settings {
    bool flip, mirror, counters;
    bool originals; /* choose the same records, but leave their positions alone */
    long seed;
};

/* To mirror, it reads all the input first, since a puzzle is written whole or not at all. */
void write_perturbed(struct filter *filter, const struct perturb_settings *plan);
