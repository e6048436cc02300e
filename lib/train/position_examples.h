/* Turns position records into examples for a char or board model, which needs no tokenize-pack step. */
#pragma once

#include "model/model.h"
#include "train/dataset.h"

/* Like dataset_read. `target` names the field that holds the moves to learn. */
bool position_examples_read(struct dataset *data, struct filter *filter, const struct model *model,
                            enum target target, const char *folder, struct error *err);
