/* Merges a LoRA adapter into a model's weights. Each adapted weight becomes W + scale * B A, which is
 * computed in FP32 and then rounded once to the output type. */
#pragma once

#include "model/peft.h"

/* Writes the merged weights as one safetensors file, whose bytes are the same on any machine. The tensors are
 * streamed, so memory holds only one projection's A and a few rows of its W and B at a time. */
bool weights_merge(const char *path, const struct tensors *base, const struct model_config *config,
                   const struct adapter_info *info, enum dtype type, struct error *err);
