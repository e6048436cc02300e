#include "tree/puct_selection.h"

#include <math.h>

/* The first-play urgency of a node's moves under UNVISITED_PARENT. */
static double reduced_parent_value(const struct snapshot *s, const struct tree_node *parent)
{
    double sum = wdl_value(parent->wdl), visits = 1, visited_prior = 0;
    for (int i = parent->first_child; i < parent->first_child + parent->children; i++)
        if (s->edges[i].visits) {
            sum += s->edges[i].wins - s->edges[i].losses;
            visits += s->edges[i].visits;
            visited_prior += s->tree->nodes[i].prior;
        }
    return sum / visits - s->tree->fpu_reduction * sqrt(visited_prior);
}

int puct_select_leaf(const struct snapshot *s)
{
    const struct tree_node *nodes = s->tree->nodes;
    bool follows_parent = s->tree->unvisited == UNVISITED_PARENT;
    int node = 0;
    for (int count; (count = snapshot_children(s, node));) {
        int first = nodes[node].first_child, visits = 0;
        for (int i = first; i < first + count; i++)
            visits += s->edges[i].visits + s->edges[i].pending;
        double exploration = s->tree->c_puct * sqrt(1 + visits), best = -INFINITY;
        double urgency = follows_parent ? reduced_parent_value(s, &nodes[node]) : 0;
        for (int i = first; i < first + count; i++) {
            const struct edge *edge = &s->edges[i];
            double q = follows_parent && !edge->visits && !nodes[i].terminal ? urgency : snapshot_q(s, i);
            double score = q + exploration * nodes[i].prior / (1 + edge->visits + edge->pending);
            if (score > best && !edge->mate_plies)
                best = score, node = i;
        }
    }
    return node;
}
