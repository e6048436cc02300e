/* A model's architecture, read from its config.json.
 *
 * Each feature has its own field, and the transformer branches on features only. A family, such as Qwen3, is
 * a row of default features in config.c. */
#pragma once

#include "base/error.h"

enum { MAX_SEQ_LEN = 4096 }; /* the longest prompt with its answer, even if the model allows more */

/* Llama 3's RoPE scaling. A frequency that makes fewer than `low` rotations in `context` positions is divided
 * by `factor`. One that makes more than `high` is unchanged, and those between are interpolated. A factor of
 * 0 means no scaling. */
struct rope_scaling {
    float factor, low, high, context;
};

enum { MAX_VOCAB_SIZE = 1 << 22 };

struct model_config {
    const char *family;     /* "llama", "qwen2", "qwen3", "char" or "board"; only printed and hashed */
    const char *class_name; /* the class that loads the model in transformers; NULL if there is none */

    int vocab_size; /* the number of logits */
    int hidden_size, intermediate_size, layers;
    int heads, kv_heads, head_dim; /* grouped-query attention, if there are fewer KV heads than query heads */
    int max_seq_len;
    float norm_epsilon, rope_theta, dropout;
    struct rope_scaling rope_scaling;

    enum { NORM_RMS, NORM_LAYER } norm;
    enum { MLP_SWIGLU, MLP_GELU } mlp;
    enum { POSITIONS_ROPE, POSITIONS_LEARNED } positions;
    /* ATTENTION_BOARD is bidirectional over the 64 squares, with a learned bias for each offset. */
    enum { ATTENTION_CAUSAL, ATTENTION_BOARD } attention;
    /* HEAD_MOVES scores each pair of squares as a move, where HEAD_VOCAB predicts the next token. */
    enum { HEAD_VOCAB, HEAD_MOVES } head;
    /* The model reads any prompt, a fixed prompt with one token per character, or one token per square. */
    enum { INPUT_TEXT, INPUT_CHARS, INPUT_SQUARES } input;
    int input_planes; /* BOARD_PLANES if a board model reads text/board_planes.h too; else 0 */
    int value_bins;   /* VALUE_BINS if a board model has a value head; else 0 */
    enum { NAMES_LLAMA, NAMES_GPT2 } tensor_names;
    bool qkv_bias;    /* q, k and v each have a bias */
    bool qk_norm;     /* an RMSNorm over each head of q and k */
    bool tied;        /* the output head is the embedding matrix */
    bool always_fp32; /* the weights are held in FP32, and were trained under BF16 rounding of the products */
};

/* Reads FOLDER/config.json. A feature that would change the model's output and is not implemented, such as
 * sliding-window attention or quantized weights, is an error that names its key. */
bool model_config_load(struct model_config *config, const char *folder, struct error *err);

/* Returns a family's features, with no sizes, or NULL if there is no such family. */
const struct model_config *model_family(const char *name);

/* Returns the number of rows in the embedding. A board model reads other tokens than it writes. */
int input_vocab_size(const struct model_config *config);

/* Returns how many numbers HEAD_MOVES computes for each square: a from-vector, a to-vector and the logits of
 * the underpromotions. A move's logit is the scaled dot product of its from-vector and its to-vector. */
int move_head_outputs(const struct model_config *config);

/* A block has seven projections. Those that share an input are stacked into one linear layer, which leaves
 * four matrix products. Under MLP_GELU the gate has no rows. */
enum projection { Q_PROJ, K_PROJ, V_PROJ, O_PROJ, GATE_PROJ, UP_PROJ, DOWN_PROJ, PROJECTIONS };
enum linear { QKV, OUT, GATE_UP, DOWN, LINEARS };

/* A projection's rows within its linear layer's weight. */
struct projection_slice {
    const char *name; /* of its module within a block: "self_attn.q_proj" */
    enum linear linear;
    int first, outputs, inputs; /* the first row, the number of rows, and their length */
};

struct projection_slice projection_slice(const struct model_config *config, enum projection projection);

/* Returns a slice that covers all the rows of a linear layer. It has no name. */
struct projection_slice linear_slice(const struct model_config *config, enum linear linear);
