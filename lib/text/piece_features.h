/* The features of the piece tokens (text/piece_tokens.h), as a sparse matrix with a row for each token and a
 * column for each feature.
 *
 * Most tokens are rare, so training each token's embedding alone would be slow. Instead an embedding is a
 * weighted sum of trained feature vectors, which tokens share: what the model learns about a knight's jump,
 * or about a piece that stands on e4, holds at once for every token with that feature. A feature describes
 * only its token, such as the squares that a move passes over. It says nothing about any position, so the
 * model must still read the prompt to tell which moves are legal and which are good.
 *
 * Checkpoints store the feature vectors, so a change here needs a new PIECE_FEATURES_VERSION. */
#pragma once

#include "text/piece_tokens.h"

enum { PIECE_FEATURES_VERSION = 1 };

struct feature_entry {
    int token, feature;
    float weight;
};

struct piece_features {
    struct feature_entry *entries; /* sorted by token; the caller frees them */
    int entry_count, feature_count;
    size_t capacity;
};

struct piece_features piece_features_list(void);
