/* Where a pass keeps what it computes. N is the pass's rows, R those with targets, S the forest's slots.
 * The residual stream, logits and sums are FP32; all else has the arithmetic's type. */
#pragma once

#include "model/adapter.h"
#include "transformer/kv_cache.h"
#include "transformer/pass.h"

#define LOSS_WORDS "chunked|dense"
enum loss_path { LOSS_CHUNKED, LOSS_DENSE };
enum { VOCAB_BLOCK = 4096 };

/* What must outlive a block decides the memory that a pass needs. */
enum keep {
    KEEP_NOTHING,  /* one pass, forward only */
    KEEP_KV_CACHE, /* keys and values, for later passes over the same forest */
    KEEP_INPUTS,   /* each block's input; the backward pass computes the block again */
    KEEP_ALL,      /* whatever the backward pass would need a product to get again */
};

struct pass_mode {
    enum dtype precision;
    enum keep keep;
    enum loss_path loss;
};

/* A block's. Blocks share the matrices that need not be kept. After the last block's attention only the rows
 * with targets matter, so from there on it has R rows, and uses the first R of each shared matrix. */
struct block_activations {
    struct mat input, middle; /* (N, width): the residual stream before attention and before the MLP */
    struct mat qkv, attended, lse, gate_up;
    struct mat low[LINEARS]; /* (N, ranks): scale * x A^T */

    /* What the products took, where that is kept; else absent, and computed again going backward. */
    struct mat normed_input, normed_middle, gated;
};

struct activations {
    struct kv_cache kv_cache;
    struct pass_lists lists;
    struct block_activations *blocks; /* one more than the model's, whose input is the last block's output */
    struct mat normed, qk, gated;     /* cheap, so one for all the blocks that keep none */

    struct mat picked; /* R rows of the last block's `attended`, and later of their gradient */
    struct mat hidden; /* (R, width): the head's input */
    struct mat logits; /* (R, a block of the vocabulary) */
    struct softmax softmax;

    /* A board model's head reads every row, so there `hidden` and `dhidden` have N, and R counts boards. */
    struct mat squares, dsquares; /* (N, the head's rows) */

    /* Gradients. dy is dx in the arithmetic's type or after dropout, if that is not dx itself. */
    struct mat dx, dy, dnormed, dqkv, dattended, dlse, dgate_up, dgated, dlow, dlogits;
    struct mat dhidden; /* (R, width): dx as far back as the last block's attention */
};

/* Cuts them all from `arena`, into act->blocks too. The caches come first, slot by slot, so that a slot's
 * keys stay where they are from one pass to the next, and from one forest to the next. `adapter` may be NULL.
 */
void activations_place(struct activations *act, struct arena *arena, const struct model *model,
                       const struct adapter *adapter, struct pass_mode mode, struct pass_size size);
