/* A transformer as a learner: examples are packed into forests, and their answers carry the loss. */
#pragma once

#include "train/dataset.h"
#include "train/trainable.h"
#include "transformer/transformer.h"

#define PACKING_WORDS "none|isolated|naive"
enum packing { PACKING_NONE, PACKING_ISOLATED, PACKING_NAIVE };

struct lm_objective_settings {
    int packing, loss;
    double hard_weight, student_temperature, mass_weight; /* of the multi-PV objective */
};

/* It trains the adapter, or with none the model itself. Those two and the data are borrowed. */
struct trainable *lm_objective_create(struct model *model, struct adapter *adapter, struct dataset *data,
                                      struct lm_objective_settings settings, struct train_plan plan);
void lm_objective_free(struct trainable *trainable);

/* Allocates all that the steps need. While that would take the back end past `limit`, or fails, the
 * micro-batch is halved; if one example is still too much, activations are recomputed. learner->plan has the
 * outcome. */
bool lm_objective_reserve(struct trainable *trainable, size_t limit, struct error *err);

void lm_objective_emit(const struct trainable *trainable, struct str *facts); /* members of an open object */
