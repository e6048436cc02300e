/* A merged model's folder, but for its weights and its card. */
#pragma once

#include "base/atomic_dir.h"
#include "model/model.h"

/* The base's tokenizer, chat template, generation settings and licence, which this fetches if need be. */
bool draft_copy_files(const struct draft *draft, struct model_source *base, struct error *err);

/* The base's config.json, with the new type of its weights, whether their head is tied, and the JSON `origin`
 * under MERGED_KEY. */
bool draft_write_config(const struct draft *draft, const struct model *base, enum dtype type,
                        const char *origin, struct error *err);
