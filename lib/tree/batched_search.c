#include "tree/batched_search.h"

#include <limits.h>

#include "base/memory.h"
#include "tree/game_path.h"
#include "tree/puct_selection.h"

/* Chosen for the built-in model, on validation positions. */
static const double C_PUCT = 1.0, FPU_REDUCTION = 0.2;
static const float POLICY_TEMPERATURE = 1.6F;

/* A side is ahead above this value, and behind below its negative. */
static const double DRAW_MARGIN = 0.2;

enum simulation_end {
    NEEDS_NETWORK,
    KNOWN,     /* the leaf is a draw, or has a mate in one */
    COLLISION, /* the leaf is already waiting for the network, so this simulation only steers the others */
};

struct simulation {
    int leaf;
    enum simulation_end end;
};

void batched_search_begin(struct batched_search *s, const struct board *board, const struct game *game,
                          const struct move_list *allowed, long max_nodes)
{
    game_path_begin(&s->game, board, game);
    s->tree.unvisited = UNVISITED_PARENT;
    s->tree.c_puct = C_PUCT;
    s->tree.fpu_reduction = FPU_REDUCTION;
    tree_begin(&s->tree, (struct wdl){0});
    snapshot_begin(&s->snapshot, &s->tree);
    s->allowed = allowed;
    s->max_nodes = MIN(max_nodes, MAX_SEARCH_NODES);
    s->nodes = s->nodes_at_mate = 0;
}

void batched_search_free(struct batched_search *s)
{
    tree_free(&s->tree);
    snapshot_free(&s->snapshot);
    game_free(&s->game);
    free(s->simulations);
    free(s->evaluations);
}

/* ---- Selection and expansion ---- */

/* Gives the leaf its children, which the snapshot does not see until they have priors. A position with a mate
 * in one gets only that move, and needs no network. */
static enum simulation_end expand(struct batched_search *s, int leaf, struct evaluation *e)
{
    struct game_mark root = game_path_play(&s->game, s->tree.nodes, leaf);
    struct tree_node children[MAX_MOVES];
    int count = 0;
    bool mates = false;
    e->board = s->game.board;
    legal_moves(&e->board, &e->legal);
    for (int i = 0; i < e->legal.count && !mates; i++) {
        struct tree_node child = {.move = e->legal.moves[i]};
        if (!leaf && s->allowed && !move_list_contains(s->allowed, child.move))
            continue;
        detect_game_end(&s->game, &child, root.length);
        count = (mates = child.wdl.loss) ? 0 : count;
        children[count++] = child;
    }
    game_path_undo(&s->game, root);
    tree_expand(&s->tree, leaf, children, count);
    s->tree.nodes[leaf].wdl = (struct wdl){.win = mates};
    return mates ? KNOWN : NEEDS_NETWORK;
}

/* Each leaf of a batch is chosen without the results of the others, so batches grow with the tree. */
static int batch_size(const struct batched_search *s)
{
    long size = MAX(MIN(1 + s->nodes / 8, 16), MIN(s->nodes / 64, MAX_SEARCH_BATCH));
    return (int)MIN(size, s->max_nodes - s->nodes);
}

void batched_search_select(struct batched_search *s)
{
    int size = batch_size(s), max_simulations = 4 * size;
    RESERVE(s->evaluations, s->evaluation_capacity, size);
    RESERVE(s->simulations, s->simulation_capacity, max_simulations);
    s->wanted_count = s->simulation_count = 0;
    for (int leaves = 0; leaves < size && s->simulation_count < max_simulations;) {
        int leaf = puct_select_leaf(&s->snapshot);
        const struct tree_node *node = &s->tree.nodes[leaf];
        struct evaluation *e = &s->evaluations[s->wanted_count];
        bool is_draw = node->terminal || node->depth == TREE_MAX_DEPTH;
        enum simulation_end end = is_draw ? KNOWN : node->children ? COLLISION : expand(s, leaf, e);
        if (end == NEEDS_NETWORK)
            s->wanted[s->wanted_count++] = e;
        leaves += end != COLLISION;
        s->simulations[s->simulation_count++] = (struct simulation){leaf, end};
        snapshot_add_pending(&s->snapshot, leaf, 1);
    }
}

/* ---- Backing up ---- */

/* The network does not see the fifty-move rule, so its value fades as that draw comes near. The winning side
 * then prefers moves that reset the count. */
static struct wdl faded(struct wdl wdl, int halfmove_clock)
{
    float share = 1 - (float)MAX(0, MIN(halfmove_clock, 100) - 30) / 200;
    return (struct wdl){share * wdl.win, share * wdl.loss};
}

/* The children are the legal moves, or at the root some of them, in the same order. */
static void take_evaluation(struct tree *tree, int leaf, const struct evaluation *e)
{
    struct tree_node *node = &tree->nodes[leaf], *children = tree->nodes + node->first_child;
    float largest = -INFINITY, total = 0;
    for (int i = 0, move = 0; i < node->children; move++)
        if (same_move(children[i].move, e->legal.moves[move]))
            largest = fmaxf(largest, children[i++].prior = e->logprobs[move]);
    for (int i = 0; i < node->children; i++)
        total += children[i].prior = expf((children[i].prior - largest) / POLICY_TEMPERATURE);
    for (int i = 0; i < node->children; i++)
        children[i].prior /= total;
    node->wdl = faded(e->wdl, e->board.halfmove_clock);
}

/* A second occurrence of a position from before the root is not a draw, and to seek it could repeat a
 * blunder. But a side that is winning gains nothing by one, so it does treat those moves as draws. */
static void avoid_repeating_when_ahead(struct batched_search *s)
{
    struct tree_node *root = s->tree.nodes;
    for (int i = 1; i <= root->children && wdl_value(root->wdl) > DRAW_MARGIN; i++)
        detect_game_end(&s->game, &root[i], 0);
}

/* The proof for the move into a node: it loses if any reply wins, and wins if every reply loses. */
static int proof_from_replies(const struct snapshot *s, int node)
{
    const struct tree_node *n = &s->tree->nodes[node];
    int quickest_win = INT_MAX, slowest_loss = 0;
    bool all_lose = true;
    for (const struct edge *e = s->edges + n->first_child; e < s->edges + n->first_child + n->children; e++) {
        quickest_win = e->mate_plies > 0 ? MIN(quickest_win, e->mate_plies) : quickest_win;
        slowest_loss = MAX(slowest_loss, -e->mate_plies);
        all_lose &= e->mate_plies < 0;
    }
    return quickest_win < INT_MAX ? -(quickest_win + 1) : all_lose ? slowest_loss + 1 : 0;
}

/* The root's proof is that of the opponent's last move, so it is negative if the side to move mates. */
static void prove_mate_in_one(struct batched_search *s, int leaf)
{
    const struct tree_node *nodes = s->tree.nodes;
    s->snapshot.edges[nodes[leaf].first_child].mate_plies = 1;
    for (int node = leaf; node >= 0; node = nodes[node].parent)
        if (!(s->snapshot.edges[node].mate_plies = proof_from_replies(&s->snapshot, node)))
            break;
}

void batched_search_back_up(struct batched_search *s)
{
    const struct evaluation *e = s->evaluations;
    snapshot_include_new_nodes(&s->snapshot);
    for (const struct simulation *sim = s->simulations; sim < s->simulations + s->simulation_count; sim++) {
        snapshot_add_pending(&s->snapshot, sim->leaf, -1);
        if (sim->end == COLLISION)
            continue;
        if (sim->end == NEEDS_NETWORK)
            take_evaluation(&s->tree, sim->leaf, e++);
        else if (s->tree.nodes[sim->leaf].children)
            prove_mate_in_one(s, sim->leaf);
        if (!sim->leaf)
            avoid_repeating_when_ahead(s);
        snapshot_backpropagate(&s->snapshot, sim->leaf);
        s->snapshot.height = MAX(s->snapshot.height, s->tree.nodes[sim->leaf].depth + 1);
        s->nodes++;
    }
    if (s->snapshot.edges[0].mate_plies < 0 && !s->nodes_at_mate)
        s->nodes_at_mate = s->nodes;
}

/* ---- The result ---- */

/* The first mate that is proven may not be the shortest, so the search of the other moves goes on for as long
 * again. A mate in two cannot be beaten, since a mate in one is seen at once. */
bool batched_search_is_finished(const struct batched_search *s)
{
    enum { MATE_IN_TWO = -4, EXTRA_NODES = 200 };
    const struct edge *edges = s->snapshot.edges;
    int open_moves = 0;
    for (int i = 1; i <= s->tree.nodes[0].children; i++)
        open_moves += !edges[i].mate_plies;
    return s->nodes >= s->max_nodes || !open_moves ||
           (s->nodes_at_mate &&
            (edges[0].mate_plies >= MATE_IN_TWO || s->nodes >= 2 * s->nodes_at_mate + EXTRA_NODES));
}

/* Orders a node's moves: quick wins, then the unproven moves by their visits and prior, and last quick
 * losses. A draw that has no visits is avoided by a side that is ahead, and sought by one that is behind. */
static double merit(const struct batched_search *s, int child)
{
    const struct edge *edge = &s->snapshot.edges[child];
    const struct tree_node *node = &s->tree.nodes[child];
    double value = wdl_value(s->tree.nodes[node->parent].wdl);
    if (edge->mate_plies)
        return 1e9 / edge->mate_plies;
    if (node->terminal && !edge->visits && fabs(value) > DRAW_MARGIN)
        return value < 0;
    return edge->visits + (double)node->prior;
}

/* Returns 0 if the node has no other child. */
static int best_child_except(const struct batched_search *s, int node, int excluded)
{
    int best = 0, first = s->tree.nodes[node].first_child;
    for (int i = first; i < first + s->tree.nodes[node].children; i++)
        if (i != excluded && (!best || merit(s, i) > merit(s, best)))
            best = i;
    return best;
}

struct search_report batched_search_report(const struct batched_search *s)
{
    const struct edge *edges = s->snapshot.edges;
    int best = best_child_except(s, 0, 0), rival = best_child_except(s, 0, best),
        plies = edges[best].mate_plies;
    struct search_report report = {s->nodes, .height = s->snapshot.height};
    for (int node = best; node && report.pv_length < MAX_PV; node = best_child_except(s, node, 0))
        report.pv[report.pv_length++] = s->tree.nodes[node].move;
    report.lead = !rival || edges[rival].mate_plies < 0 ? LONG_MAX
                  : plies                               ? 0
                                                        : edges[best].visits - edges[rival].visits;
    if (plies) {
        report.score_cp = (plies > 0 ? 1 : -1) * (MATE_CP - CEIL_DIV(abs(plies), 2));
        report.value = value_of_score(report.score_cp);
    } else {
        bool known = edges[best].visits || s->tree.nodes[best].terminal;
        report.value = known ? snapshot_q(&s->snapshot, best) : wdl_value(s->tree.nodes[0].wdl);
        report.score_cp = score_of_value(report.value);
    }
    return report;
}

struct move batched_search_sample(const struct batched_search *s, struct sampling sampling)
{
    int chosen = best_child_except(s, 0, 0), count = s->tree.nodes[0].children;
    float scores[MAX_MOVES];
    for (int i = 0; i < count; i++)
        scores[i] = (float)log(fmax(merit(s, 1 + i), 0));
    if (!s->snapshot.edges[chosen].mate_plies && merit(s, chosen) > 0)
        chosen = 1 + sample_by_scores(scores, count, sampling, 0);
    return s->tree.nodes[chosen].move;
}
