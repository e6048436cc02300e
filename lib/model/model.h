/* A model: its tokenizer, and its weights in one resident copy. */
#pragma once

#include "base/digest.h"
#include "compute/backend.h"
#include "model/config.h"
#include "model/parameters.h"
#include "model/source.h"
#include "text/tokenizer.h"

#define EMBEDDING "model.embed_tokens.weight"
#define OUTPUT_HEAD "lm_head.weight"

struct block {
    struct mat attention_norm, mlp_norm; /* (1, width) */
    struct mat head_norms;      /* q_norm for each head of q, then k_norm for each of k; in some families */
    struct mat weight[LINEARS]; /* (outputs, inputs) */
    struct mat qkv_bias;        /* (1, outputs), in some families; never trained */
};

struct weights {
    struct mat embedding, head; /* (vocabulary, width); one matrix, if tied */
    struct mat final_norm;
    struct block *blocks;

    struct mat positions; /* (max_path, width), in a native model */
    struct mat offsets;   /* (layers * heads, SQUARE_OFFSETS), in a board model, */
    struct mat biases;    /* and (layers * heads, SQUARE_PAIRS), which is made from that */
};

struct model {
    struct model_source source;
    struct model_config config;
    struct tokenizer *tokenizer; /* NULL in a board model */
    bool named_by_adapter;       /* and not by the user */

    /* From model_load. */
    struct backend *be;
    struct fingerprint id; /* of the architecture and a sample of every tensor */
    char file_type[16];    /* "BF16" weights stay so; any other become F32 */
    long parameter_count;
    struct weights weights;
    struct weights gradient;      /* zeroed, unless they are trained */
    struct parameters parameters; /* a native model's, of which both are views */
    struct mat turns;             /* (max_path, head_dim): RoPE's cosines, then its sines */
    struct mat pair_offsets;      /* (SQUARE_OFFSETS, SQUARE_PAIRS): 1 where a pair has that offset */
    struct arena memory;          /* with room, never touched, for the weights that are mapped */
    struct tensors files;
};

/* All but the weights, which are not even fetched. `name` and `revision` are as for model_source_open. */
struct model *model_open(const char *name, const char *revision, struct error *err);

/* For what has a meaning only with a pretrained model: adapters, and their token records. */
bool model_check_pretrained(const struct model *model, struct error *err);

/* `be` is borrowed. Mapped, the CPU uses what weights it can where they lie in their files: that starts
 * sooner, and processes share them, but the files must not be written to meanwhile. Only a native model's can
 * be trained. */
enum residence { WEIGHTS_COPIED, WEIGHTS_MAPPED, WEIGHTS_TRAINED };
bool model_load(struct model *model, struct backend *be, enum residence residence, struct error *err);
void model_close(struct model *model);

/* The precision in which to compute with a loaded model: `asked`, or if that is negative, the faster of those
 * that keep its weights. BF16 products round both factors, which erases much of a tuning that was merged
 * into wider weights. A char or board model is trained through that rounding, and loses nothing by it. */
enum dtype model_precision(const struct model *model, int asked);

/* Instead of model_load: sets `id`, and adds the weights' files to an empty set, which the caller closes.
 * Both let the files overrule a config that ties the output head, as transformers does: a stored head that
 * differs from the embedding clears config.tied, and a head that is stored alone is the embedding too. */
bool model_open_weights(struct model *model, struct tensors *set, struct error *err);

void model_emit(const struct model *model, struct str *facts); /* the manifest's "model" */
