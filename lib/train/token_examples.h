/* A pretrained model's examples, which are token records. */
#pragma once

#include "model/model.h"
#include "train/dataset.h"

/* As dataset_read. It refuses another tokenizer's records, and mixed templates. */
bool token_examples_read(struct dataset *data, struct filter *filter, const struct model *model,
                         const char *folder, struct error *err);
