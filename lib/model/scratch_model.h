/* Creating, checking and saving the models that chesspipe trains from scratch: the char and board families.
 * Their files have GPT-2's tensor names, so transformers can load a char model. */
#pragma once

#include <stdint.h>

#include "model/model.h"

/* Makes a new folder that holds a model with random weights. Returns the number of parameters. */
long scratch_model_create(const struct model_config *config, uint64_t seed, const char *folder,
                          struct error *err);

/* Refuses open weight files that hold more than the config describes: nonzero biases, or more layers. */
bool scratch_model_check_files(const struct model *model, struct error *err);

/* Tells whether a loaded model has had any training. A new model's norm weights are exactly 1, and any update
 * moves them, so the answer does not depend on a state.json. */
bool scratch_model_is_trained(const struct model *model, bool *trained, struct error *err);

/* Tells whether a loaded model, of any family, has a value head that has been trained. The head's last layer
 * stays zero until a training record has a value. */
bool scratch_model_knows_values(const struct model *model, bool *knows, struct error *err);

/* Writes the config, the weights and a char model's tokenizer into an existing folder. */
bool scratch_model_save(const struct model *model, const char *folder, struct error *err);
