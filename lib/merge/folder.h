/* Writes the files of a merged model's folder, other than its weights and its model card. */
#pragma once

#include "base/atomic_dir.h"
#include "model/model.h"

/* Copies the base model's tokenizer, chat template, generation settings and licence, downloading them if
 * necessary. The new folder may be published, so a link that leads out of a local base's folder is an error
 * (see base/untrusted_file.h). */
bool merged_copy_files(const struct atomic_dir *dir, struct model_source *base, struct error *err);

/* Call this after merged_copy_files if the tokenizer may differ from the base's. It writes the new
 * tokenizer.json, and changes the copied files so that transformers reads the tokens from that file alone. */
bool merged_replace_tokenizer(const struct atomic_dir *dir, const struct tokenizer *tokenizer,
                              struct error *err);

/* Writes the base model's config.json with these changes: the dtype is `type`, vocab_size and
 * tie_word_embeddings are those of `merged`, and MERGED_KEY holds the JSON object `origin`. */
bool merged_write_config(const struct atomic_dir *dir, const struct model *base,
                         const struct model_config *merged, enum dtype type, const char *origin,
                         struct error *err);
