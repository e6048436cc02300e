/* A LoRA adapter in a back end's memory. model/peft.h reads and writes its files.
 *
 * An adapted projection computes  y = x W^T + scale * (x A^T) B^T,  where W (outputs, inputs) is the frozen
 * weight, A is (rank, inputs) and B is (outputs, rank). Only A and B are trained. */
#pragma once

#include <stdint.h>

#include "model/model.h"
#include "tensor/parameters.h"

enum { MAX_RANK = 1024 };

/* PEFT's r, lora_alpha and use_rslora. */
struct lora_shape {
    int rank;
    double alpha;
    bool use_rslora;
};

/* Returns alpha / rank, or alpha / sqrt(rank) for rank-stabilized LoRA. */
float lora_scale(struct lora_shape shape);

/* The LoRA factors of one linear layer. A linear layer stacks up to three projections (model/config.h), and
 * their factors are stacked likewise, so that two matrix products serve them all. R is parts * rank.
 *
 * `a` and `b` are working copies, in the precision of the computation. `da` and `db` are views of the
 * adapter's FP32 gradient, and are usable only if the adapter is trainable. */
struct lora {
    struct mat a, da; /* (R, inputs): the parts' As, one below another */
    struct mat b;     /* (R, outputs): block diagonal, with each part's B^T as a block */
    int parts;        /* the number of adapted projections, which may be 0 */
    struct lora_part {
        int first_output; /* the projection's first column in the linear layer's output */
        struct mat b, db; /* (rank, the projection's outputs): its block of `b`, and that block's gradient */
    } part[3];
};

struct adapter {
    const struct model *model;
    struct lora_shape shape;
    float scale;
    bool *adapted;                 /* [layer * PROJECTIONS + projection]: whether it has LoRA factors */
    struct lora (*loras)[LINEARS]; /* [layer][linear] */
    struct parameters parameters;  /* every A and B^T in FP32, under PEFT's tensor names */
    struct arena memory;
};

/* Creates an adapter of zeros for a loaded model, which must outlive it. `adapted` is copied, and NULL means
 * every projection. `precision` is the type of the working copies. Only a trainable adapter has gradients. */
struct adapter *adapter_create(const struct model *model, struct lora_shape shape, const bool *adapted,
                               enum dtype precision, bool trainable, struct error *err);
void adapter_free(struct adapter *adapter);

/* Initializes a new adapter as PEFT does: each A is uniform within 1 / sqrt(inputs) of zero, and each B stays
 * zero. An A's values depend only on its shape, the seed and its tensor name. */
void adapter_randomise(struct adapter *adapter, uint64_t seed);

/* Returns PEFT's name for one factor of a projection. `factor` is 'A' or 'B'. The caller frees the name. */
char *lora_tensor_name(const struct model_config *config, int layer, enum projection projection, char factor);
