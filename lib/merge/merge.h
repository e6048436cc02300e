/* model-merge: a base model and its adapter as one plain Hugging Face folder. */
#pragma once

#include "players/model.h"
#include "stream/filter.h"

struct merge_settings {
    struct model_settings model; /* it has an adapter */
    const char *out;
    int dtype; /* PRECISION_WORDS */
    struct string_list reports;
    const char *positions; /* a file, which is the filter's input; or NULL */
    bool skip_check;
};

/* Writes the folder, whole or not at all, and then one record. */
bool model_merge(const struct merge_settings *settings, struct filter *filter, struct error *err);
