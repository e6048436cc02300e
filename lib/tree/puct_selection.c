#include "tree/puct_selection.h"

#include <math.h>

int puct_select_leaf(const struct snapshot *s)
{
    const struct tree_node *nodes = s->tree->nodes;
    int node = 0;
    for (int count; (count = snapshot_children(s, node));) {
        int first = nodes[node].first_child, visits = 0;
        for (int i = first; i < first + count; i++)
            visits += s->edges[i].visits;
        double exploration = s->tree->c_puct * sqrt(1 + visits), best = -INFINITY;
        for (int i = first; i < first + count; i++) {
            double score = snapshot_q(s, i) + exploration * nodes[i].prior / (1 + s->edges[i].visits);
            if (score > best)
                best = score, node = i;
        }
    }
    return node;
}
