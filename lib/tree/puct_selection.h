/* The selection rule of MCTS: PUCT, as in AlphaZero and lc0. Starting at the root, each step down the tree
 * takes the move a with the highest score
 *
 *     Q(a) + c_puct * P(a) * sqrt(1 + sum of N(b) over the node's moves b) / (1 + N(a))
 *
 * N is a move's visit count, P its prior, and Q its mean backpropagated value, for the side that makes the
 * move. An unvisited move's Q is the first-play urgency (tree/tree.h). The first move wins a tie. N includes
 * pending simulations. A proven move needs no more visits, and is skipped. */
#pragma once

#include "tree/tree.h"

/* Follows the rule down to a leaf of the snapshot, and returns the leaf's node index. The root must have a
 * move that is not proven. */
int puct_select_leaf(const struct snapshot *snapshot);
