/* A LoRA run from its options to its final adapter. */
#pragma once

#include "train/run.h"

enum { DEFAULT_RANK = 16, DEFAULT_ALPHA = 32, DEFAULT_MICRO_BATCH = 16 };

struct lora_settings { /* what was not given is NULL or 0 */
    struct run_settings run;
    const char *adapter; /* whose weights to begin with */
    long rank;
    double alpha;
};

/* Reads the filter's input, writes the steps' records, and emits the manifest's facts. */
bool lora_train(const struct lora_settings *settings, struct filter *filter, struct error *err);
