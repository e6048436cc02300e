/* An adapter's folder: PEFT's two files, and chesspipe.json for what PEFT has no place for. */
#pragma once

#include "model/adapter.h"
#include "tensor/safetensors.h"

enum { ADAPTER_VERSION = 1 };
#define ADAPTER_WEIGHTS "adapter_model.safetensors"
#define ADAPTER_STATE "state.json" /* lora-train's, which train/checkpoint.h describes */

/* What a folder says of itself. Strings are owned, and NULL where it does not say. */
struct adapter_info {
    char *folder, *commit; /* where its files are; the commit, if they came from the hub */
    struct lora_shape shape;
    char *base, *revision; /* the model that it was trained on */
    char *model_id, *tokenizer, *template;
    struct sha256 sha256; /* of its weights */
};

/* `name`, here and below, is a folder, or OWNER/NAME[@REVISION] on the hub, which this fetches. Refuses by
 * name what PEFT can do and we cannot. Free the card whether or not it succeeds. */
bool adapter_info_read(struct adapter_info *card, const char *name, struct error *err);
void adapter_info_free(struct adapter_info *card);
void adapter_info_emit(const struct adapter_info *card, const char *name, struct str *facts);

/* As model_open; with no `name`, it is the model that the card names, which for a card from the hub must be
 * on the hub too. A card may be zeroed, for no adapter. */
struct model *adapter_base_open(const struct adapter_info *card, const char *name, const char *revision,
                                struct error *err);

/* Refuses a base that the adapter named, if it has changed since the training. Another base that the user
 * chose gets a note. adapter_load calls this. */
bool adapter_check_base(const struct adapter_info *card, const char *name, const struct model *model,
                        struct error *err);

/* Adds the card's weights to an empty set, which the caller closes either way, and marks the projections that
 * they adapt as struct adapter does. */
bool adapter_tensors_open(struct tensors *file, bool *adapted, const struct adapter_info *card,
                          const struct model_config *config, struct error *err);

struct adapter *adapter_load(const struct model *model, const char *name, const struct adapter_info *card,
                             enum dtype precision, bool trainable, struct error *err);

/* Into a folder that exists. */
bool adapter_save(const struct adapter *adapter, const char *template, const char *folder, struct error *err);
