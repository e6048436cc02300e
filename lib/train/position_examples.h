/* A char or board model's examples, which are made from positions and their targets. */
#pragma once

#include "model/model.h"
#include "train/dataset.h"

/* As dataset_read. */
bool position_examples_read(struct dataset *data, struct filter *filter, const struct model *model,
                            enum target target, const char *folder, struct error *err);
