/* Saves and loads a controller's folder, which depends on no file outside it:
 *
 *   controller.json    the config, the source of the training episodes, and the features' mean and scale
 *   model.safetensors  the MLP's weights
 *   encoder/           a copy of the tree network, if the controller has one */
#pragma once

#include "stop/controller.h"

enum { CONTROLLER_VERSION = 1 };
#define CONTROLLER_FILE "controller.json"

/* Adds the config's fields to an open JSON object. */
void controller_config_emit(struct controller_config config, struct str *out);

/* Writes the files into an existing folder. */
bool controller_save(struct controller *c, const char *folder, struct error *err);

/* Loads into a zeroed controller, and sets `id` to a fingerprint of all its files. Call controller_close even
 * if this fails. */
bool controller_load(struct controller *c, struct fingerprint *id, const char *folder, struct backend *be,
                     struct error *err);
