/* The config of a model that chesspipe trains from scratch. A char model reads a FEN one character at a time,
 * and a board model reads one token for each square. Both have a config.json with GPT-2's keys. */
#pragma once

#include "base/json.h"
#include "model/config.h"

/* The presence of this key in a config.json marks a char or board model. */
#define MODEL_VERSION_KEY "chesspipe_model_version"
/* Version 2 added a board model's input planes and value head. A model with neither is saved as version 1. */
enum { MODEL_VERSION = 2 };

#define FAMILY_WORDS "char|board"
enum family { FAMILY_CHAR, FAMILY_BOARD };

/* The options of model-init. A negative size or dropout stands for the family's default. */
struct scratch_shape {
    int family; /* an enum family */
    long width, layers, heads, mlp_width, context;
    double dropout;
    bool input_planes, value_head; /* only a board model has these */
};

/* Builds the config for a shape. Fails if the shape is out of range, or if the kernels cannot run it. */
bool scratch_config_make(struct model_config *config, struct scratch_shape shape, struct error *err);

/* Reads a parsed config.json. model_config_load calls this function when it finds MODEL_VERSION_KEY. */
bool scratch_config_read(struct model_config *config, struct json root, struct error *err);

/* Writes FOLDER/config.json. */
bool scratch_config_save(const struct model_config *config, const char *folder, struct error *err);
