/* LoRA: each adapted projection computes  y = x W^T + scale * (x A^T) B^T.  model/peft.h has the files. */
#pragma once

#include <stdint.h>

#include "model/model.h"
#include "tensor/parameters.h"

enum { MAX_RANK = 1024 };

struct lora_shape {
    int rank;
    double alpha;
    bool rank_stabilised; /* scale is alpha / sqrt(rank), not alpha / rank */
};

float lora_scale(struct lora_shape shape);

/* One linear's adapters, stacked as its projections are; R is the sum of their ranks, and may be 0. */
struct lora {
    struct mat a, da; /* (R, inputs): the working copy, and the gradient */
    struct mat b;     /* (R, outputs): each B^T on the diagonal, zeros elsewhere */
    int parts;
    struct lora_part {
        int first_output;
        struct mat b, db; /* (rank, its outputs): its block of the diagonal, and the gradient */
    } part[3];
};

struct adapter {
    const struct model *model;
    struct lora_shape shape;
    float scale;
    bool *adapted; /* [layer * PROJECTIONS + projection] */
    struct lora (*loras)[LINEARS];
    struct parameters parameters; /* under PEFT's names */
    struct arena memory;
};

/* All zeros, on a loaded model, which is borrowed. `adapted` is copied; NULL means every projection. */
struct adapter *adapter_create(const struct model *model, struct lora_shape shape, const bool *adapted,
                               enum dtype precision, bool trainable, struct error *err);
void adapter_free(struct adapter *adapter);

/* As PEFT begins: A uniform within 1 / sqrt(inputs) of zero, and B left at zero. */
void adapter_randomise(struct adapter *adapter, uint64_t seed);

/* PEFT's name for a projection's 'A' or 'B', for the caller to free. */
char *lora_tensor_name(const struct model_config *config, int layer, enum projection projection, char half);
