/* The tree network: a graph neural network that encodes a snapshot of an MCTS tree as one vector. The design
 * is from Chess Meta-control.
 *
 * An MLP embeds each node's features as its first state. Each round of message passing then has two sweeps.
 * In the upward sweep a node attends to its children, and a GRU updates the node's state with the result. In
 * the downward sweep the same GRU takes in a linear map of the parent's state. Leaves going up, and the root
 * going down, receive a message of zeros. The encoding is the root's final state.
 *
 * This header is all that a user of a trained network needs. treenn/network.h has the internals. */
#pragma once

#include "base/digest.h"
#include "tensor/parameters.h"
#include "tree/tree.h"

/* Names a snapshot: a borrowed tree, as it was at one step of its search. */
struct tree_at_step {
    const struct tree *tree;
    int step;
};

struct treenn;

/* Loads a folder that treenn_save wrote. With `has_gradients` the network can be trained. Returns NULL after
 * setting err. */
struct treenn *treenn_load(const char *folder, struct backend *be, bool has_gradients, struct error *err);

/* Writes config.json and model.safetensors, creating the folder if necessary. */
bool treenn_save(struct treenn *net, const char *folder, struct error *err);
void treenn_close(struct treenn *net);

int treenn_width(const struct treenn *net);             /* the length of an encoding */
struct fingerprint treenn_id(const struct treenn *net); /* covers the config and weights as loaded */
struct parameters *treenn_parameters(struct treenn *net);

/* Encodes `count` snapshots. Sets z (count, width) to an F32 matrix on the back end, which the network owns
 * and the next call overwrites. Consecutive snapshots of one tree, at increasing steps, share the work on the
 * subtrees that have not changed. */
bool treenn_encode(struct treenn *net, const struct tree_at_step *tree_steps, int count, struct mat *z,
                   struct error *err);

/* The backward pass of the last treenn_encode. Given dz (count, width), it adds to the parameters' gradient.
 * Call it at most once for each treenn_encode, while the trees and weights are unchanged. */
void treenn_encode_backward(struct treenn *net, struct mat dz);
