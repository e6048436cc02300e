/* A LoRA run from its options to its final adapter. */
#pragma once

#include "train/loop.h"
#include "train/policy.h"

enum { DEFAULT_RANK = 16, DEFAULT_ALPHA = 32, DEFAULT_MICRO_BATCH = 16 };

/* What was not given is NULL, 0, or for a choice -1. */
struct lora_settings {
    const char *model, *revision;
    const char *adapter; /* whose weights to begin with */
    long rank;
    double alpha;

    int objective;
    double teacher_temperature;
    struct policy_settings policy;
    struct loop_settings loop;

    int device, precision;
    long jobs, micro_batch;
    bool recompute;
    long memory_limit;
};

/* Reads the filter's input, writes the steps' records, and emits the manifest's facts. */
bool lora_train(const struct lora_settings *settings, struct filter *filter, struct error *err);
