/* One pre-norm block of the transformer, forward and backward:
 *
 *   middle = input  + OUT(attention(RoPE(QKV(norm(input)))))
 *   output = middle + DOWN(activation(GATE_UP(norm(middle))))
 *
 * The config chooses the norm, the activation function and whether there is RoPE. */
#include "transformer/block.h"

#include "text/board_encoding.h"
#include "transformer/lora_linear.h"

/* Shortcuts to one block's weights and activations. */
struct layer {
    const struct transformer *t;
    struct backend *be;
    const struct ops *op;
    const struct model *model;
    const struct block *weights, *gradient;
    const struct adapter *adapter;
    const struct activations *act;
    const struct block_activations *own;
    int index;
    bool targets_only; /* after its attention, the block computes only the rows with targets */
    bool backward;     /* the backward pass is running, so kept activations need no recomputing */
};

static struct layer layer_at(const struct transformer *t, int index)
{
    const struct model *m = t->model;
    return (struct layer){
        .t = t,
        .be = m->be,
        .op = m->be->ops,
        .model = m,
        .weights = &m->weights.blocks[index],
        .gradient = &m->gradient.blocks[index],
        .adapter = t->adapter,
        .act = &t->act,
        .own = &t->act.blocks[index],
        .index = index,
        .targets_only = index == m->config.layers - 1 && m->config.head == HEAD_VOCAB,
    };
}

void norm_forward(const struct transformer *t, struct mat out, struct mat x, struct mat weight)
{
    const struct model *m = t->model;
    (m->config.norm == NORM_LAYER ? m->be->ops->layernorm : m->be->ops->rmsnorm)(m->be, out, x, weight,
                                                                                 m->config.norm_epsilon);
}

void norm_backward(const struct transformer *t, struct mat dx, struct mat dweight, struct mat addend,
                   struct mat dout, struct mat x, struct mat weight)
{
    const struct model *m = t->model;
    struct mat dx_cast = mat_rows(t->act.dy, 0, dx.rows);
    if (m->config.norm == NORM_LAYER)
        m->be->ops->layernorm_backward(m->be, dx, dx_cast, dweight, addend, dout, x, weight,
                                       m->config.norm_epsilon);
    else
        m->be->ops->rmsnorm_backward(m->be, dx, dx_cast, addend, dout, x, weight, m->config.norm_epsilon);
}

/* The rows of a shared matrix that this block uses after its attention. */
static struct mat active_rows(const struct layer *l, struct mat m)
{
    return mat_rows(m, 0, l->own->middle.rows);
}

/* After QKV, dropout applies to the attention probabilities. After OUT and DOWN, it applies to their outputs.
 */
static struct dropout dropout_after(const struct layer *l, enum linear which)
{
    return dropout_at(l->t, 3 * l->index + (which == QKV ? 1 : which == OUT ? 2 : 3));
}

static struct lora_linear linear_layer(const struct layer *l, enum linear which)
{
    return (struct lora_linear){
        .be = l->be,
        .weight = l->weights->weight[which],
        .dweight = l->gradient->weight[which],
        .lora = l->adapter ? &l->adapter->loras[l->index][which] : NULL,
        .scale = l->adapter ? l->adapter->scale : 0,
        .low = l->own->low[which],
        .dlow = l->act->dlow,
    };
}

static void linear(const struct layer *l, enum linear which, struct mat y, struct mat addend, struct mat x)
{
    const struct lora_linear layer = linear_layer(l, which);
    lora_linear_forward(&layer, y, addend, x);
}

static void linear_backward(const struct layer *l, enum linear which, struct mat dx, struct mat dy,
                            struct mat x)
{
    const struct lora_linear layer = linear_layer(l, which);
    lora_linear_backward(&layer, dx, dy, x);
}

/* y = residual + dropout(linear(x)). */
static void add_branch(const struct layer *l, enum linear which, struct mat y, struct mat residual,
                       struct mat x)
{
    struct dropout dropout = dropout_after(l, which);
    if (!dropout.rate)
        return linear(l, which, y, residual, x);
    struct mat branch = active_rows(l, l->act->normed);
    linear(l, which, branch, NO_MAT, x);
    l->op->dropout(l->be, y, residual, branch, &dropout);
}

/* The backward pass of add_branch, less the residual. The products read act->dy, which is dy in the pass's
 * precision, unless dy already has that type. */
static void branch_backward(const struct layer *l, enum linear which, struct mat dx, struct mat dy,
                            struct mat x)
{
    struct dropout dropout = dropout_after(l, which);
    struct mat dx_cast = active_rows(l, l->act->dy);
    if (dropout.rate)
        l->op->dropout(l->be, dx_cast, NO_MAT, dy, &dropout);
    linear_backward(l, which, dx, dx_cast.data ? dx_cast : dy, x);
}

/* One projection's columns of a matrix that holds q, k and perhaps v side by side. */
static struct mat part(const struct layer *l, struct mat qkv, enum projection projection)
{
    struct projection_slice at = projection_slice(&l->model->config, projection);
    return mat_cols(qkv, at.first, at.outputs);
}

static struct rope_params rotary_of(const struct layer *l)
{
    return (struct rope_params){l->model->rope_table, l->act->lists.position, l->weights->qk_norm,
                                l->model->config.norm_epsilon};
}

/* Applies RoPE, with any QK norm, to the queries and keys; stores the keys and values if there is a KV cache;
 * and returns the arguments of the attention operation. The backward pass calls it too, since act->qk is
 * shared. */
static struct attention prepare_attention(const struct layer *l)
{
    const struct model *m = l->model;
    struct mat qk = m->rope_table.data ? l->act->qk : l->own->qkv;
    struct mat q = part(l, qk, Q_PROJ), k = part(l, qk, K_PROJ), v = part(l, l->own->qkv, V_PROJ);
    struct rope_params rotary = rotary_of(l);
    if (m->rope_table.data)
        l->op->rope(l->be, qk, mat_cols(l->own->qkv, 0, qk.cols), &rotary);

    const struct attention_mask *mask = &l->act->lists.mask;
    if (l->act->kv_cache.rows.data)
        kv_cache_store(l->be, l->act->kv_cache, l->index, mask->slot, &k, &v);
    struct attention a = {
        mask, m->config.head_dim, q, l->own->attended, k, v, l->own->lse, .dropout = dropout_after(l, QKV)};
    if (m->config.attention == ATTENTION_BOARD) {
        a.bias = mat_rows(m->weights.biases, l->index * m->config.heads, m->config.heads);
        a.dbias = mat_rows(m->gradient.biases, l->index * m->config.heads, m->config.heads);
        a.period = SQUARES;
    }
    return a;
}

/* The next two functions return a linear layer's input. The backward pass recomputes that input, unless the
 * forward pass kept it. */
static struct mat normed(const struct layer *l, struct mat kept, struct mat x, struct mat weight)
{
    struct mat out = mat_rows(kept.data ? kept : l->act->normed, 0, x.rows);
    if (!kept.data || !l->backward)
        norm_forward(l->t, out, x, weight);
    return out;
}

static struct mat activated(const struct layer *l)
{
    struct mat kept = l->own->gated, out = active_rows(l, kept.data ? kept : l->act->gated);
    if (!kept.data || !l->backward)
        (l->model->config.mlp == MLP_GELU ? l->op->gelu : l->op->swiglu)(l->be, out, l->own->gate_up);
    return out;
}

void block_forward_until_down(const struct transformer *t, int index)
{
    const struct layer layer = layer_at(t, index), *l = &layer;
    const struct block_activations *own = l->own;
    struct mat bias = mat_repeated(l->weights->qkv_bias, own->qkv.rows);
    linear(l, QKV, own->qkv, bias, normed(l, own->normed_input, own->input, l->weights->attention_norm));
    struct attention attention = prepare_attention(l);
    l->op->attention(l->be, &attention);
    if (l->targets_only) {
        l->op->gather(l->be, l->act->target_rows, own->attended, l->act->lists.head_row);
        l->op->gather(l->be, own->middle, own->input, l->act->lists.head_row);
        add_branch(l, OUT, own->middle, own->middle, l->act->target_rows);
    } else {
        add_branch(l, OUT, own->middle, own->input, own->attended);
    }
    linear(l, GATE_UP, own->gate_up, NO_MAT,
           normed(l, own->normed_middle, own->middle, l->weights->mlp_norm));
}

void block_forward_down(const struct transformer *t, int index)
{
    const struct layer l = layer_at(t, index);
    add_branch(&l, DOWN, l.own[1].input, l.own->middle, activated(&l));
}

static void mlp_backward(const struct layer *l, struct mat dx)
{
    const struct activations *act = l->act;
    struct mat middle = l->own->middle, norm = l->weights->mlp_norm;
    struct mat dgated = active_rows(l, act->dgated), dgate_up = active_rows(l, act->dgate_up);
    struct mat dnormed = active_rows(l, act->dnormed);
    branch_backward(l, DOWN, dgated, dx, activated(l));
    (l->model->config.mlp == MLP_GELU ? l->op->gelu_backward
                                      : l->op->swiglu_backward)(l->be, dgate_up, dgated, l->own->gate_up);
    linear_backward(l, GATE_UP, dnormed, dgate_up, normed(l, l->own->normed_middle, middle, norm));
    norm_backward(l->t, dx, l->gradient->mlp_norm, dx, dnormed, middle, norm);
}

/* The backward pass of gathering the rows with targets. */
static void scatter_target_rows(const struct layer *l, struct mat all, struct mat some)
{
    l->op->zero(l->be, all);
    l->op->scatter(l->be, all, some, l->act->lists.head_row);
}

/* If the embedding is frozen, the first block needs no gradient for its input. */
static void attention_backward(const struct layer *l)
{
    const struct activations *act = l->act;
    struct mat qkv = l->own->qkv, input = l->own->input, norm = l->weights->attention_norm;
    struct mat dq = part(l, act->dqkv, Q_PROJ), dk = part(l, act->dqkv, K_PROJ);
    struct mat dqk = mat_cols(act->dqkv, 0, dq.cols + dk.cols);
    struct attention attention = prepare_attention(l);
    struct rope_params rotary = rotary_of(l);
    bool needs_dx = l->index > 0 || trains_embedding(l->t);
    l->op->attention_backward(l->be, dq, dk, part(l, act->dqkv, V_PROJ), act->dlse, act->dattended,
                              &attention);
    if (l->model->rope_table.data)
        l->op->rope_backward(l->be, dqk, dqk, mat_cols(qkv, 0, dqk.cols), &rotary);
    linear_backward(l, QKV, needs_dx ? act->dnormed : NO_MAT, act->dqkv,
                    normed(l, l->own->normed_input, input, norm));
    if (needs_dx)
        norm_backward(l->t, act->dx, l->gradient->attention_norm, act->dx, act->dnormed, input, norm);
}

void block_backward(const struct transformer *t, int index)
{
    struct layer layer = layer_at(t, index), *l = &layer;
    const struct activations *act = l->act;
    layer.backward = true;
    if (l->targets_only) {
        mlp_backward(l, act->dhidden);
        branch_backward(l, OUT, act->target_rows, act->dhidden, act->target_rows);
        scatter_target_rows(l, act->dattended, act->target_rows);
        scatter_target_rows(l, act->dx, act->dhidden);
    } else {
        mlp_backward(l, act->dx);
        branch_backward(l, OUT, act->dattended, act->dx, l->own->attended);
    }
    attention_backward(l);
}
