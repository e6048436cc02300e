/* A run that trains all the weights of a char or board model, from its options to the final model. */
#pragma once

#include "train/run.h"

/* The batch size and the optimiser's settings are negative where the family's recipe is to decide. */
struct full_train_settings {
    struct run_settings run;
    int target;
};

#define RECIPE_DEFAULTS                                                      \
    .epochs = 1, .seed = DEFAULT_SEED, .eval_limit = 1000, .batch_size = -1, \
    .optimizer = {.learning_rate = -1,                                       \
                  .warmup_ratio = -1,                                        \
                  .weight_decay = -1,                                        \
                  .max_grad_norm = 1,                                        \
                  .schedule = -1,                                            \
                  .beta1 = 0.9,                                              \
                  .beta2 = -1,                                               \
                  .warmup_steps = -1,                                        \
                  .hold_ratio = -1,                                          \
                  .final_ratio = -1}

/* Fills those in, reads the filter's input, writes the steps' records, and emits the manifest's facts. */
bool full_train(struct full_train_settings *settings, struct filter *filter, struct error *err);
