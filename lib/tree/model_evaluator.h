/* The evaluator `model` of tree/evaluator.h: a board model on one thread of the CPU. */
#pragma once

#include "tree/board_network.h"

struct model_evaluator;

struct model_evaluator *model_evaluator_open(const char *name, struct error *err);
void model_evaluator_close(struct model_evaluator *evaluator); /* accepts NULL */

const struct model *model_evaluator_model(const struct model_evaluator *evaluator);

/* As evaluator_expand, but the priors are not normalised, and nothing is rounded. A finished game gets a WDL
 * of zero. */
bool model_evaluator_expand(struct model_evaluator *evaluator, const struct board *board,
                            struct tree_node children[static MAX_MOVES], int *count, struct error *err);
