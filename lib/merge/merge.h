/* model-merge: writes a base model and its LoRA adapter as one ordinary Hugging Face model, as PEFT's
 * merge_and_unload does. It streams the merged weights to a file, measures how far the merged model's scores
 * are from the adapter's, and writes a model card. */
#pragma once

#include "players/model.h"
#include "stream/filter.h"

struct merge_settings {
    struct model_settings model; /* model.adapter must be set */
    const char *out;             /* the folder to create, which must not exist */
    int dtype;                   /* the enum dtype of the merged weights */
    struct string_list reports;  /* files of `report --format json`, for the model card */
    const char *positions;       /* if not NULL, the filter's input has the positions for the check */
    bool skip_check;             /* do not compare the merged model with the adapter */
};

/* Creates the folder, which appears whole or not at all, and then writes one record that describes it. */
bool model_merge(const struct merge_settings *settings, struct filter *filter, struct error *err);
