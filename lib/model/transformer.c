#include "model/transformer.h"

#include <assert.h>

#include "base/emit.h"
#include "base/memory.h"

/* All that one block's passes need. */
struct layer {
    struct backend *be;
    const struct ops *op;
    const struct model *model;
    const struct block *weights;
    const struct adapter *adapter;
    const struct lora *loras;
    const struct activations *act;
    const struct block_activations *own;
    float epsilon;
    bool last;
};

static struct layer layer_at(const struct transformer *t, int index)
{
    static const struct lora unadapted[LINEARS];
    const struct model *m = t->model;
    return (struct layer){
        .be = m->be,
        .op = m->be->ops,
        .model = m,
        .weights = &m->blocks[index],
        .adapter = t->adapter,
        .loras = t->adapter ? t->adapter->loras[index] : unadapted,
        .act = &t->act,
        .own = &t->act.blocks[index],
        .epsilon = m->config.norm_epsilon,
        .last = index == m->config.layers - 1,
    };
}

/* As many rows of a shared matrix as go on after this block's attention. */
static struct mat live(const struct layer *l, struct mat m)
{
    return mat_rows(m, 0, l->own->middle.rows);
}

static void multiply(struct backend *be, struct mat out, struct mat addend, float scale, struct mat a,
                     struct mat b)
{
    be->ops->matmul(be, out, addend, scale, &(struct product){a, b}, 1);
}

/* y = residual + x W^T + low B^T, where low = scale * x A^T: the adapter only deepens the big product. */
static void linear(const struct layer *l, enum linear which, struct mat y, struct mat residual, struct mat x)
{
    const struct lora *lora = &l->loras[which];
    struct mat low = mat_rows(l->own->low[which], 0, x.rows);
    if (lora->parts)
        multiply(l->be, low, NO_MAT, l->adapter->scale, x, mat_t(lora->a));
    const struct product products[] = {{x, mat_t(l->weights->weight[which])}, {low, lora->b}};
    l->op->matmul(l->be, y, residual, 1, products, lora->parts ? 2 : 1);
}

/* Adds to the gradients of A and B, then writes dx unless it is absent; it may be x. The frozen weight has no
 * gradient. */
static void linear_backward(const struct layer *l, enum linear which, struct mat dx, struct mat dy,
                            struct mat x)
{
    const struct lora *lora = &l->loras[which];
    struct mat low = mat_rows(l->own->low[which], 0, x.rows);
    struct mat dlow = mat_cols(mat_rows(l->act->dlow, 0, x.rows), 0, lora->a.rows);
    for (int i = 0; i < lora->parts; i++) {
        const struct lora_part *p = &lora->part[i];
        int rank = p->b.rows;
        struct mat dpart = mat_cols(dy, p->first_output, p->b.cols);
        multiply(l->be, mat_cols(dlow, i * rank, rank), NO_MAT, l->adapter->scale, dpart, mat_t(p->b));
        multiply(l->be, p->db, p->db, 1, mat_t(mat_cols(low, i * rank, rank)), dpart);
    }
    if (lora->parts)
        multiply(l->be, lora->da, lora->da, 1, mat_t(dlow), x);
    const struct product products[] = {{dy, l->weights->weight[which]}, {dlow, lora->a}};
    if (dx.data)
        l->op->matmul(l->be, dx, NO_MAT, 1, products, lora->parts ? 2 : 1);
}

/* One projection's columns of a matrix that begins as q, k, v do. */
static struct mat part(const struct layer *l, struct mat qkv, enum projection projection)
{
    struct place at = projection_place(&l->model->config, projection);
    return mat_cols(qkv, at.first, at.outputs);
}

static struct rotary rotary_of(const struct layer *l)
{
    return (struct rotary){l->model->turns, l->act->lists.position, l->weights->head_norms, l->epsilon};
}

/* Norms and turns the queries and keys, and describes the attention between them. */
static struct attention prepare_attention(const struct layer *l)
{
    struct mat qk = l->act->qk;
    struct mat q = part(l, qk, Q_PROJ), k = part(l, qk, K_PROJ), v = part(l, l->own->qkv, V_PROJ);
    struct rotary rotary = rotary_of(l);
    l->op->rope(l->be, qk, mat_cols(l->own->qkv, 0, qk.cols), &rotary);

    const struct visibility *sees = &l->act->lists.sees;
    if (l->own->cache.data) {
        struct mat keys = mat_cols(l->own->cache, 0, k.cols),
                   values = mat_cols(l->own->cache, k.cols, v.cols);
        l->op->scatter(l->be, keys, k, sees->slot);
        l->op->scatter(l->be, values, v, sees->slot);
        k = keys, v = values;
    }
    return (struct attention){sees, l->model->config.head_dim, q, l->own->attended, k, v, .lse = l->own->lse};
}

/* The block as far as its backward pass needs it. */
static void block_begin(const struct layer *l)
{
    const struct block_activations *own = l->own;
    l->op->rmsnorm(l->be, l->act->normed, own->input, l->weights->attention_norm, l->epsilon);
    linear(l, QKV, own->qkv, NO_MAT, l->act->normed);
    struct attention attention = prepare_attention(l);
    l->op->attention(l->be, &attention);
    if (l->last) {
        l->op->gather(l->be, l->act->picked, own->attended, l->act->lists.head_row);
        l->op->gather(l->be, own->middle, own->input, l->act->lists.head_row);
        linear(l, OUT, own->middle, own->middle, l->act->picked);
    } else {
        linear(l, OUT, own->middle, own->input, own->attended);
    }
    struct mat normed = live(l, l->act->normed);
    l->op->rmsnorm(l->be, normed, own->middle, l->weights->mlp_norm, l->epsilon);
    linear(l, GATE_UP, own->gate_up, NO_MAT, normed);
}

static void block_finish(const struct layer *l)
{
    struct mat gated = live(l, l->act->gated);
    l->op->swiglu(l->be, gated, l->own->gate_up);
    linear(l, DOWN, l->own[1].input, l->own->middle, gated);
}

/* The residual stream's gradient in the type that a product takes: itself, or the twin that is written with
 * it. */
static struct mat as_factor(const struct layer *l, struct mat dx)
{
    return l->act->dy.data ? live(l, l->act->dy) : dx;
}

static void mlp_backward(const struct layer *l, struct mat dx)
{
    const struct activations *act = l->act;
    struct mat middle = l->own->middle, norm = l->weights->mlp_norm;
    struct mat gated = live(l, act->gated), dgated = live(l, act->dgated), dgate_up = live(l, act->dgate_up);
    struct mat normed = live(l, act->normed), dnormed = live(l, act->dnormed);
    l->op->swiglu(l->be, gated, l->own->gate_up);
    linear_backward(l, DOWN, dgated, as_factor(l, dx), gated);
    l->op->swiglu_backward(l->be, dgate_up, dgated, l->own->gate_up);
    l->op->rmsnorm(l->be, normed, middle, norm, l->epsilon);
    linear_backward(l, GATE_UP, dnormed, dgate_up, normed);
    l->op->rmsnorm_backward(l->be, dx, live(l, act->dy), dx, dnormed, middle, norm, l->epsilon);
}

/* The backward pass of gathering the rows with targets. */
static void spread(const struct layer *l, struct mat all, struct mat some)
{
    l->op->zero(l->be, all);
    l->op->scatter(l->be, all, some, l->act->lists.head_row);
}

/* Nothing below the first block is trained, so the gradient stops inside it. */
static void attention_backward(const struct layer *l, bool first_block)
{
    const struct activations *act = l->act;
    struct mat qkv = l->own->qkv, input = l->own->input, norm = l->weights->attention_norm;
    struct mat dq = part(l, act->dqkv, Q_PROJ), dk = part(l, act->dqkv, K_PROJ);
    struct mat dqk = mat_cols(act->dqkv, 0, act->qk.cols);
    struct attention attention = prepare_attention(l);
    struct rotary rotary = rotary_of(l);
    l->op->attention_backward(l->be, dq, dk, part(l, act->dqkv, V_PROJ), act->dlse, act->dattended,
                              &attention);
    l->op->rope_backward(l->be, dqk, dqk, mat_cols(qkv, 0, dqk.cols), &rotary);
    l->op->rmsnorm(l->be, act->normed, input, norm, l->epsilon);
    linear_backward(l, QKV, first_block ? NO_MAT : act->dnormed, act->dqkv, act->normed);
    if (!first_block)
        l->op->rmsnorm_backward(l->be, act->dx, act->dy, act->dx, act->dnormed, input, norm, l->epsilon);
}

static void block_backward(const struct layer *l, bool first_block)
{
    const struct activations *act = l->act;
    if (l->last) {
        mlp_backward(l, act->dhidden);
        linear_backward(l, OUT, act->picked, as_factor(l, act->dhidden), act->picked);
        spread(l, act->dattended, act->picked);
        spread(l, act->dx, act->dhidden);
    } else {
        mlp_backward(l, act->dx);
        linear_backward(l, OUT, act->dattended, as_factor(l, act->dx), l->own->attended);
    }
    attention_backward(l, first_block);
}

/* The rows of the output head that fit the logits' matrix, from token `first` on. */
static struct mat head_block(const struct transformer *t, int first)
{
    return mat_rows(t->model->head, first, MIN(t->act.logits.cols, t->model->head.rows - first));
}

static void head_forward(const struct transformer *t)
{
    const struct model *m = t->model;
    const struct activations *act = &t->act;
    struct backend *be = m->be;
    be->ops->rmsnorm(be, act->hidden, act->blocks[m->config.layers].input, m->final_norm,
                     m->config.norm_epsilon);
    for (int first = 0; first < m->head.rows; first += act->logits.cols) {
        struct mat block = head_block(t, first), logits = mat_cols(act->logits, 0, block.rows);
        multiply(be, logits, NO_MAT, 1, act->hidden, mat_t(block));
        be->ops->softmax_scan(be, &act->softmax, logits, first);
    }
}

static void head_backward(const struct transformer *t)
{
    const struct model *m = t->model;
    const struct activations *act = &t->act;
    struct backend *be = m->be;
    for (int first = 0; first < m->head.rows; first += act->logits.cols) {
        struct mat block = head_block(t, first), logits = mat_cols(act->logits, 0, block.rows);
        struct mat dlogits = mat_cols(act->dlogits, 0, block.rows);
        if (block.rows < m->head.rows) /* else the forward pass's logits are still there */
            multiply(be, logits, NO_MAT, 1, act->hidden, mat_t(block));
        be->ops->softmax_backward(be, dlogits, &act->softmax, logits, first);
        multiply(be, act->dhidden, first ? act->dhidden : NO_MAT, 1, dlogits, block);
    }
    be->ops->rmsnorm_backward(be, act->dhidden, mat_rows(act->dy, 0, act->dhidden.rows), NO_MAT, act->dhidden,
                              act->blocks[m->config.layers].input, m->final_norm, m->config.norm_epsilon);
}

static enum padding padding_of(const struct transformer *t)
{
    return !t->model->be->replays ? PAD_NOTHING : t->mode.keep == KEEP_KEYS ? PAD_PART : PAD_WHOLE;
}

void transformer_forward(struct transformer *t, struct forest *forest)
{
    struct backend *be = t->model->be;
    pass_build(&t->pass, forest, padding_of(t));
    t->memory.used = 0;
    activations_place(&t->act, &t->memory, t->model, t->adapter, t->mode, t->pass.padded);
    assert(t->memory.used <= t->memory.size);
    assert(t->mode.keep == KEEP_KEYS || t->pass.size.rows == t->pass.size.slots);

    be->ops->upload(be, t->act.lists.all, t->pass.host.all.data);
    be->ops->gather(be, t->act.blocks[0].input, t->model->embedding, t->act.lists.token);
    for (int i = 0; i < t->model->config.layers; i++) {
        struct layer layer = layer_at(t, i);
        block_begin(&layer);
        block_finish(&layer);
    }
    head_forward(t);
}

void transformer_backward(struct transformer *t)
{
    assert(t->mode.keep >= KEEP_INPUTS);
    head_backward(t);
    for (int i = t->model->config.layers - 1; i >= 0; i--) {
        struct layer layer = layer_at(t, i);
        if (t->mode.keep == KEEP_INPUTS && !layer.last)
            block_begin(&layer);
        block_backward(&layer, i == 0);
    }
}

bool transformer_logprobs(const struct transformer *t, float *logprobs, struct error *err)
{
    struct backend *be = t->model->be;
    return be->ops->download(be, logprobs, mat_cols(t->act.softmax.logprob, 0, t->pass.size.targets), err);
}

bool transformer_best_tokens(const struct transformer *t, int *tokens, struct error *err)
{
    struct backend *be = t->model->be;
    if (!be->ops->download(be, tokens, mat_cols(t->act.softmax.best, 0, t->pass.size.head_rows), err))
        return false;
    /* No target's head row comes after the target's own index, so they can be spread out in place. */
    for (int i = t->pass.size.targets - 1; i >= 0; i--)
        tokens[i] = tokens[t->pass.head_row_of[i]];
    return true;
}

struct transformer *transformer_create(const struct model *model, const struct adapter *adapter,
                                       struct pass_mode mode)
{
    struct transformer *t = xcalloc(1, sizeof *t);
    *t = (struct transformer){model, adapter, .mode = mode};
    t->act.blocks = xcalloc(model->config.layers + 1, sizeof *t->act.blocks);
    return t;
}

void transformer_free(struct transformer *t)
{
    if (!t)
        return;
    backend_release(t->model->be, &t->memory);
    pass_free(&t->pass);
    free(t->act.blocks);
    free(t);
}

static size_t bytes_for(struct transformer *t, struct pass_size size)
{
    struct arena count = {0};
    activations_place(&t->act, &count, t->model, t->adapter, t->mode, pass_padded(size, padding_of(t)));
    return count.used;
}

bool transformer_reserve(struct transformer *t, struct pass_size size, size_t limit, struct error *err)
{
    struct backend *be = t->model->be;
    size_t bytes = bytes_for(t, size), in_all = be->allocated - t->memory.size + bytes;
    if (in_all > limit)
        return fail(err, "it needs %zu MiB with the model, and the limit is %zu MiB",
                    CEIL_DIV(in_all, 1 << 20), limit >> 20);
    if (bytes <= t->memory.size)
        return true;
    backend_release(be, &t->memory);
    t->memory.used = bytes;
    return backend_allocate(be, &t->memory, err);
}

void emit_logit_bytes(const struct model *model, long head_rows, struct str *facts)
{
    long dense = model->config.vocabulary, chunked = MIN(dense, VOCABULARY_BLOCK);
    emit_long(facts, "dense_logit_bytes", head_rows * dense * (long)sizeof(float));
    emit_long(facts, "chunked_logit_bytes", head_rows * chunked * (long)sizeof(float));
    emit_double(facts, "logit_bytes_ratio", (double)dense / (double)chunked);
}
