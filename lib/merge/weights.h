/* A model's weights with an adapter's folded in: W + scale * B A, summed in FP32 and rounded once. */
#pragma once

#include "model/peft.h"

/* Writes one safetensors file, and holds only one projection's A and B and a few rows at a time. The bytes
 * are the same on any machine. */
bool weights_merge(const char *path, const struct tensors *base, const struct model_config *config,
                   const struct adapter_info *info, enum dtype type, struct error *err);
