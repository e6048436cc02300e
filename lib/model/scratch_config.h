/* The architecture of a char or board model, and its config.json, which has GPT-2's keys. */
#pragma once

#include "base/json.h"
#include "model/config.h"

enum { MODEL_VERSION = 1 };
#define MODEL_VERSION_KEY "chesspipe_model_version"

#define FAMILY_WORDS "char|board"
enum family { FAMILY_CHAR, FAMILY_BOARD };

struct scratch_shape { /* what is not given is negative */
    int family;
    long width, layers, heads, mlp_width, context;
    double dropout;
};

/* Fills in what is not given from the family's usual shape, and refuses one that cannot be built. */
bool scratch_config_make(struct model_config *config, struct scratch_shape shape, struct error *err);

bool scratch_config_read(struct model_config *config, struct json root, struct error *err);
bool scratch_config_save(const struct model_config *config, const char *folder, struct error *err);
