/* The table of a model's tensors, which is derived from its config. Counting, allocating, loading, mapping,
 * saving and merging all walk this table, so a new tensor needs only a new row.
 *
 * A row describes one tensor of the checkpoint file, and says where that tensor goes in memory. Several
 * tensors can share one matrix in memory: q_proj, k_proj and v_proj are stacked, so that one matrix product
 * computes all three. The rows of one matrix are adjacent in the table. */
#pragma once

#include "model/config.h"

#define OUTPUT_HEAD "lm_head.weight"

/* Which matrix of struct weights a tensor belongs to. */
enum weight_role {
    ROLE_EMBEDDING,
    ROLE_POSITIONS,
    ROLE_HEAD,
    ROLE_OFFSET_BIAS,
    ROLE_PLANES,
    ROLE_VALUE_INNER,
    ROLE_VALUE_BINS,
    ROLE_FINAL_NORM,
    /* Each block has its own of these. */
    ROLE_ATTENTION_NORM,
    ROLE_MLP_NORM,
    ROLE_QK_NORM,
    ROLE_QKV_BIAS,
    ROLE_LINEAR, /* plus an enum linear */
};

/* A frozen tensor keeps BF16 if its file has that type, and may be memory-mapped. A trained tensor is a view
 * of the model's FP32 parameters, and has a gradient. The run chooses the storage, not the model's family. */
enum storage { FROZEN, TRAINED };

struct tensor_spec {
    char name[128]; /* in the file */
    int rows, cols; /* in memory */
    enum weight_role role;
    int layer;                /* -1 outside the blocks */
    int first_row, first_col; /* where the tensor lies in its role's matrix */
    int projection; /* the enum projection that the tensor holds, if it holds exactly one; else -1 */
    enum storage storage;
    bool transposed; /* the file stores it as (cols, rows), as GPT-2 does */
    bool vector;     /* the file stores it with one dimension; it is always FP32, and has no weight decay */
    bool repeat;     /* another copy of the previous row's tensor, which is counted and saved only once */
};

/* Returns the number of rows. The caller frees *table. Checkpoints store the optimizer's state in the order
 * of the trained rows, so that order must not change. */
int model_tensors(const struct model_config *config, enum storage storage, struct tensor_spec **table);

const char *embedding_tensor_name(const struct model_config *config);
