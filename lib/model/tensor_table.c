#include "model/tensor_table.h"

#include <stdio.h>

#include "base/memory.h"
#include "text/board_encoding.h"

/* The names that transformers gives the tensors, by enum tensor_names. A block's names follow "BLOCKS.N.". */
static const struct naming {
    const char *embedding, *positions, *final_norm, *blocks, *attention_norm, *mlp_norm;
    const char *fused[LINEARS]; /* if the file stores each linear as one transposed tensor */
} namings[] = {
    [NAMES_LLAMA] = {"model.embed_tokens.weight", NULL, "model.norm.weight", "model.layers",
                     "input_layernorm", "post_attention_layernorm", .fused = {NULL}},
    [NAMES_GPT2] = {"transformer.wte.weight", "transformer.wpe.weight", "transformer.ln_f.weight",
                    "transformer.h", "ln_1", "ln_2",
                    .fused = {"attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj"}},
};

struct builder {
    const struct model_config *config;
    const struct naming *names;
    enum storage storage;
    struct tensor_spec *table;
    int count;
    size_t capacity;
};

/* Appends a row, which the caller may amend until the next row is added. */
static struct tensor_spec *add(struct builder *b, enum weight_role role, const char *name, int rows, int cols)
{
    RESERVE(b->table, b->capacity, b->count + 1);
    struct tensor_spec *spec = &b->table[b->count++];
    *spec = (struct tensor_spec){
        .rows = rows, .cols = cols, .role = role, .layer = -1, .projection = -1, .storage = b->storage};
    snprintf(spec->name, sizeof spec->name, "%s", name);
    return spec;
}

/* `kind` is "weight" or "bias". */
static struct tensor_spec *add_to_block(struct builder *b, enum weight_role role, int layer,
                                        const char *module, const char *kind, int rows, int cols)
{
    struct tensor_spec *spec = add(b, role, "", rows, cols);
    snprintf(spec->name, sizeof spec->name, "%s.%d.%s.%s", b->names->blocks, layer, module, kind);
    spec->layer = layer;
    return spec;
}

static struct tensor_spec *add_block_vector(struct builder *b, enum weight_role role, int layer,
                                            const char *module, const char *kind, int length, int first_col)
{
    struct tensor_spec *spec = add_to_block(b, role, layer, module, kind, 1, length);
    spec->vector = true;
    spec->first_col = first_col;
    return spec;
}

static void add_fused_linears(struct builder *b, int layer)
{
    for (enum linear i = 0; i < LINEARS; i++) {
        struct projection_slice all = linear_slice(b->config, i);
        add_to_block(b, ROLE_LINEAR + i, layer, b->names->fused[i], "weight", all.outputs, all.inputs)
            ->transposed = true;
    }
}

static void add_projections(struct builder *b, int layer)
{
    for (enum projection p = 0; p < PROJECTIONS; p++) {
        struct projection_slice slice = projection_slice(b->config, p);
        struct tensor_spec *spec = add_to_block(b, ROLE_LINEAR + slice.linear, layer, slice.name, "weight",
                                                slice.outputs, slice.inputs);
        spec->first_row = slice.first;
        spec->projection = p;
    }
}

/* The file has one norm for all query heads and one for all key heads. The RoPE kernel wants a copy for each
 * head. */
static void add_qk_norms(struct builder *b, int layer)
{
    const struct model_config *c = b->config;
    for (int head = 0; head < c->heads + c->kv_heads; head++) {
        const char *module = head < c->heads ? "self_attn.q_norm" : "self_attn.k_norm";
        add_block_vector(b, ROLE_QK_NORM, layer, module, "weight", c->head_dim, head * c->head_dim)->repeat =
            head != 0 && head != c->heads;
    }
}

static void add_block_vectors(struct builder *b, int layer)
{
    const struct model_config *c = b->config;
    add_block_vector(b, ROLE_ATTENTION_NORM, layer, b->names->attention_norm, "weight", c->hidden_size, 0);
    add_block_vector(b, ROLE_MLP_NORM, layer, b->names->mlp_norm, "weight", c->hidden_size, 0);
    if (c->qk_norm)
        add_qk_norms(b, layer);
    for (enum projection p = Q_PROJ; c->qkv_bias && p <= V_PROJ; p++) {
        struct projection_slice slice = projection_slice(c, p);
        add_block_vector(b, ROLE_QKV_BIAS, layer, slice.name, "bias", slice.outputs, slice.first);
    }
}

int model_tensors(const struct model_config *c, enum storage storage, struct tensor_spec **table)
{
    struct builder b = {c, &namings[c->tensor_names], .storage = storage};
    /* The embedding and the output head are the largest tensors, so a parallel load starts with them. */
    add(&b, ROLE_EMBEDDING, b.names->embedding, input_vocab_size(c), c->hidden_size);
    if (c->head == HEAD_VOCAB && !c->tied)
        add(&b, ROLE_HEAD, OUTPUT_HEAD, c->vocab_size, c->hidden_size);
    if (c->positions == POSITIONS_LEARNED)
        add(&b, ROLE_POSITIONS, b.names->positions, c->max_seq_len, c->hidden_size);
    for (int layer = 0; layer < c->layers; layer++)
        (b.names->fused[0] ? add_fused_linears : add_projections)(&b, layer);
    if (c->head == HEAD_MOVES)
        add(&b, ROLE_HEAD, "policy.weight", move_head_outputs(c), c->hidden_size);
    if (c->attention == ATTENTION_BOARD)
        add(&b, ROLE_OFFSET_BIAS, "offset_bias.weight", c->layers * c->heads, SQUARE_OFFSETS);
    if (c->input_planes)
        add(&b, ROLE_PLANES, "planes.weight", c->input_planes, c->hidden_size);
    if (c->value_bins) {
        add(&b, ROLE_VALUE_INNER, "value.inner.weight", c->intermediate_size, c->hidden_size);
        add(&b, ROLE_VALUE_BINS, "value.bins.weight", c->value_bins, c->intermediate_size);
    }
    for (int layer = 0; layer < c->layers; layer++)
        add_block_vectors(&b, layer);
    add(&b, ROLE_FINAL_NORM, b.names->final_norm, 1, c->hidden_size)->vector = true;
    *table = b.table;
    return b.count;
}

const char *embedding_tensor_name(const struct model_config *config)
{
    return namings[config->tensor_names].embedding;
}
