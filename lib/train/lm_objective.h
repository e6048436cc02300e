/* The language-model objective: the trainable (train/trainable.h) that fine-tunes an adapter or trains a
 * whole transformer. It packs each micro-batch of examples into a forest, and puts the loss on the answers'
 * tokens only.
 *
 * The hard objective is cross-entropy on the best answer. The multi-PV objective is distillation: it adds the
 * KL divergence from the teacher's distribution over the candidate answers, and a reward for their total
 * probability (`mass_weight`). compute/ops.h has the formula. */
#pragma once

#include "train/dataset.h"
#include "train/trainable.h"
#include "transformer/transformer.h"

#define PACKING_WORDS "none|isolated|naive"
enum packing {
    PACKING_NONE,     /* every sequence is computed separately */
    PACKING_ISOLATED, /* equal prefixes are computed once; the result is the same */
    PACKING_NAIVE, /* examples are concatenated and attend to each other, which shows that mistake's cost */
};

struct lm_objective_settings {
    int packing, loss; /* an enum packing, and an enum loss_path */
    /* For the multi-PV objective. With mass_weight = 1 - hard_weight and a temperature of 1, the KL and mass
     * terms sum to the cross-entropy with the teacher's distribution, less a constant. */
    double hard_weight, student_temperature, mass_weight;
};

/* Trains the adapter or, if that is NULL, the model itself. It borrows the model, the adapter and the data.
 */
struct trainable *lm_objective_create(struct model *model, struct adapter *adapter, struct dataset *data,
                                      struct lm_objective_settings settings, struct train_plan plan);
void lm_objective_free(struct trainable *trainable);

/* Allocates everything that the steps need. While the allocation fails, or would take the back end past
 * `limit` bytes, the micro-batch is halved. If even one example is too much, recomputation is turned on and
 * the halving starts again. trainable->plan holds the outcome. */
bool lm_objective_reserve(struct trainable *trainable, size_t limit, struct error *err);

void lm_objective_emit(const struct trainable *trainable, struct str *facts); /* for the manifest */
