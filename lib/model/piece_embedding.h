/* The embeddings of the piece tokens, which are trained through their features (text/piece_features.h):
 *
 *   rows = initial + S F
 *
 * S (tokens, features) is a constant sparse matrix, and F (features, hidden_size) is the trained parameter,
 * which starts at zero. An untied output head has its own `initial`, and gets the same sum. An adapter is
 * saved with `rows`, so only training knows about features. */
#pragma once

#include <stdint.h>

#include "model/token_rows.h"

#define PIECE_FEATURES_FILE "token_features.safetensors" /* holds F, so that a checkpoint can resume */

/* If the model uses piece tokens that neither the base nor `rows` has embeddings for, extends `rows` with
 * their first values: the mean of the base's rows, plus the sum of random feature vectors. With `trainable`,
 * `rows` always ends up covering the piece tokens. `base` is the model's open weights. */
bool piece_rows_prepare(struct token_rows *rows, const struct model *model, const struct tensors *base,
                        bool trainable, uint64_t seed, struct error *err);

/* All are on the device. */
struct piece_embedding {
    struct mat initial[TOKEN_TABLES];   /* (PIECE_TOKEN_COUNT, hidden_size) F32; a tied head's is absent */
    struct sparse features, transposed; /* S and its transpose */
    struct arena memory;
};

/* Appends F to the parameters. */
void piece_embedding_add_parameter(struct parameters *set, const struct model_config *config);

/* Takes `initial` from rows that piece_rows_prepare has prepared. The caller releases e->memory. */
bool piece_embedding_open(struct piece_embedding *e, const struct model *model, const struct token_rows *rows,
                          struct error *err);
