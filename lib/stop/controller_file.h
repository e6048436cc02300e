/* A controller's folder: controller.json, model.safetensors, and its own copy of any encoder in encoder/. */
#pragma once

#include "stop/controller.h"

enum { CONTROLLER_VERSION = 1 };
#define CONTROLLER_FILE "controller.json"

void controller_config_emit(struct controller_config design, struct str *out); /* into an open object */

bool controller_save(struct controller *c, const char *folder, struct error *err);

/* Into a zeroed controller, which is to be closed either way. `id` stands for all of its files. */
bool controller_load(struct controller *c, struct fingerprint *id, const char *folder, struct backend *be,
                     struct error *err);
