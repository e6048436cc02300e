/* The TreeNN: a network that reads a snapshot of a search tree. docs/treenn.md has the method. */
#pragma once

#include "base/digest.h"
#include "tensor/parameters.h"
#include "tree/tree.h"

/* A tree as it stood at one step. */
struct tree_at_step {
    const struct tree *tree;
    int step;
};

struct treenn;

/* From a folder that treenn_save wrote. With `learns`, it has gradients too. */
struct treenn *treenn_load(const char *folder, struct backend *be, bool learns, struct error *err);
bool treenn_save(struct treenn *net, const char *folder, struct error *err);
void treenn_close(struct treenn *net);

int treenn_width(const struct treenn *net);
struct fingerprint treenn_id(const struct treenn *net); /* of the files that it was loaded from */
struct parameters *treenn_parameters(struct treenn *net);

/* The roots' final states: z (count, width) F32, borrowed until the next call. Neighbouring glimpses of one
 * tree, at rising steps, share the work on what has not changed between them. */
bool treenn_encode(struct treenn *net, const struct tree_at_step *tree_steps, int count, struct mat *z,
                   struct error *err);

/* Adds to the parameters' gradient, given that of the last call's z. Call it once for that call, with
 * its trees and the weights unchanged. */
void treenn_encode_backward(struct treenn *net, struct mat dz);
