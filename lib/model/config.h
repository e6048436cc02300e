/* A model's architecture, from its config.json. */
#pragma once

#include "base/error.h"

enum { MAX_PATH_TOKENS = 4096 }; /* a prompt with its answer, whatever the model allows */

/* Llama 3's. A frequency that makes under `low` turns in `context` positions is divided by `factor`, one that
 * makes over `high` is kept, and those between are blended. A factor of 0 means no scaling. */
struct rope_scaling {
    float factor, low, high, context;
};

struct model_config {
    const char *family;     /* "llama", "qwen2", "qwen3", "char" or "board" */
    const char *class_name; /* a pretrained model's, in transformers */
    int vocabulary, width, mlp_width, layers;
    int heads, key_heads, head_dim;
    int max_path;
    float norm_epsilon, rope_theta, dropout;
    struct rope_scaling rope_scaling;
    bool qkv_bias;   /* q, k and v each have a bias */
    bool head_norms; /* an RMSNorm over each head of q and k */
    bool tied;       /* the output head is the embedding */

    bool native; /* LayerNorm, GELU and learned positions, in place of RMSNorm, SwiGLU and RoPE */
    bool board;  /* native too; its tokens all see each other, and its "vocabulary" is of moves */
};

/* Reads FOLDER/config.json, and refuses by name whatever in it is not supported. */
bool model_config_load(struct model_config *config, const char *folder, struct error *err);

/* A block has seven projections. Those that share an input are stacked, which leaves four products.
 * A native model's gate has no rows. */
enum projection { Q_PROJ, K_PROJ, V_PROJ, O_PROJ, GATE_PROJ, UP_PROJ, DOWN_PROJ, PROJECTIONS };
enum linear { QKV, OUT, GATE_UP, DOWN, LINEARS };

struct place {
    const char *name; /* within a block: "self_attn.q_proj" */
    enum linear linear;
    int first, outputs, inputs; /* its rows of that linear's weight, and their length */
};

struct place projection_place(const struct model_config *config, enum projection projection);
struct place linear_place(const struct model_config *config, enum linear linear); /* all its rows */
