/* Merges a LoRA adapter into a model's weights. Each adapted weight becomes W + scale * B A, which is
 * computed in FP32 and then rounded once to the output type. */
#pragma once

#include "model/peft.h"

/* Writes the merged weights as one safetensors file, whose bytes are the same on any machine. The tensors are
 * streamed, so memory holds only the adapter's token rows, one projection's A, and a few rows of its W and B.
 * `weights` is the base's open files. Sets *merged to the base's config, with the vocabulary and the tying of
 * the result. */
bool weights_merge(const char *path, struct model_config *merged, const struct model *base,
                   const struct tensors *weights, const struct adapter_info *info, enum dtype type,
                   struct error *err);
