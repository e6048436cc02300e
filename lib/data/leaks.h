/* Keeping held-out positions, their twins and their games out of the data that a model learns from. */
#pragma once

#include "stream/filter.h"

struct leak_settings {
    struct string_list against;
    bool mirrored;      /* mirror images are twins even if perturb did not make them */
    bool ignore_splits; /* every record of `against` is held out, and any of the input may be dropped */
};

/* Writes the records that do not leak, as they are. Memory holds up to 24 bytes for each held-out record. */
void write_without_leaks(struct filter *filter, const struct leak_settings *plan);
