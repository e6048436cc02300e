/* A merged model's folder, but for its weights and its card. */
#pragma once

#include "base/atomic_dir.h"
#include "model/model.h"

/* The base's tokenizer, chat template, generation settings and licence, which this fetches if need be. */
bool merged_copy_files(const struct atomic_dir *draft, struct model_source *base, struct error *err);

/* The base's config.json, with the new type of its weights, whether their head is tied, and the JSON `origin`
 * under MERGED_KEY. */
bool merged_write_config(const struct atomic_dir *draft, const struct model *base, enum dtype type,
                         const char *origin, struct error *err);
