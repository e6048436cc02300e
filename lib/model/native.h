/* The families that chesspipe makes from nothing and trains whole: char and board. Their weights are a list
 * of parameters, and their files have GPT-2's names and layout. */
#pragma once

#include <stdint.h>

#include "model/model.h"

#define NATIVE_WEIGHTS "model.safetensors"
#define NATIVE_EMBEDDING "transformer.wte.weight"

/* Makes a new folder, with a model of random weights. Returns its count of parameters. */
long native_create(const struct model_config *config, uint64_t seed, const char *folder, struct error *err);

/* For model_load: the weights, from the model's `files`, and gradients too if it is to be trained. */
bool native_load(struct model *model, bool trainable, struct error *err);

/* Has a loaded model been trained? A new model's norms have weights of exactly 1, which any update moves. So
 * this holds for a model from anywhere, with or without a state.json. */
bool native_is_trained(const struct model *model, bool *trained, struct error *err);

/* Attention reads a board model's biases from a table of all pairs of squares. The first fills that in from
 * the parameters; the second moves its gradient into theirs. They do nothing to any other model. */
void native_spread_biases(const struct model *model);
void native_collect_biases(const struct model *model);

bool native_save(const struct model *model, const char *folder, struct error *err); /* the folder exists */
