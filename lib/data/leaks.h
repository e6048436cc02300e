/* Keeping held-out positions, and their twins, out of the data that a model learns from. */
#pragma once

#include "base/filter.h"

struct leak_plan {
    struct string_list against;
    bool mirrored;      /* mirror images are twins too */
    bool ignore_splits; /* every record of `against` is held out, and any of the input may be dropped */
};

/* Writes the records that do not leak, as they are. Memory holds eight bytes for each held-out record. */
void write_without_leaks(struct filter *filter, const struct leak_plan *plan);
