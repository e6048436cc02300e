#include "tree/mcts.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "tree/puct_selection.h"

enum { DESCENTS_AN_EXPANSION = 50 };

void mcts_identify(const struct mcts_settings *s, const struct evaluator *evaluator, struct str *out)
{
    str_clear(out);
    emit_open(out, NULL, '{');
    evaluator_emit_identity(evaluator, out);
    emit_long(out, "expansions", s->expansions);
    emit_long(out, "depth_limit", s->depth_limit);
    emit_double(out, "c_puct", s->c_puct);
    emit_choice(out, "unvisited", UNVISITED_WORDS, s->unvisited);
    emit_close(out, '}');
}

void mcts_begin(struct mcts *g, const struct board *board, const struct game *game)
{
    if (game)
        game_copy(&g->game, game);
    else
        game_begin(&g->game, board);
    g->tree.unvisited = g->settings->unvisited;
    g->tree.depth_limit = (int)g->settings->depth_limit;
    g->tree.c_puct = g->settings->c_puct;
    tree_begin(&g->tree, (struct wdl){0});
    snapshot_begin(&g->now, &g->tree);
    g->status = SEARCH_OK;
    g->open_leaves = 1;
}

void mcts_free(struct mcts *g)
{
    tree_free(&g->tree);
    snapshot_free(&g->now);
    game_free(&g->game);
}

static void play_to(struct game *game, const struct tree_node *nodes, int node)
{
    struct move line[TREE_MAX_DEPTH];
    int depth = nodes[node].depth;
    for (int ply = depth; ply-- > 0; node = nodes[node].parent)
        line[ply] = nodes[node].move;
    for (int ply = 0; ply < depth; ply++)
        game_play(game, line[ply]);
}

static void take_back(struct game *game, int length, const struct board *board)
{
    game->length = length;
    game->board = *board;
}

/* Where the game is over, the rules overrule the engine. */
static void judge(struct game *game, struct tree_node *child)
{
    struct board parent = game->board;
    game_play(game, child->move);
    enum ending ending = board_ending(&game->board);
    if ((child->terminal = ending || game->board.halfmove_clock >= 100 || game_repetitions(game) > 1))
        child->wdl = (struct wdl){.loss = ending == CHECKMATE};
    take_back(game, game->length - 1, &parent);
}

/* The first child wins ties, and a mate must not lose one to a move that is only sure to win. */
static void put_mate_first(struct tree_node *children, int count)
{
    for (int i = 0; i < count; i++)
        if (children[i].terminal && children[i].wdl.loss) {
            struct tree_node mate = children[i];
            memmove(children + 1, children, i * sizeof *children);
            children[0] = mate;
            return;
        }
}

static bool can_expand(const struct tree *tree, int leaf)
{
    return !tree->nodes[leaf].terminal && tree->nodes[leaf].depth < tree->depth_limit;
}

static bool expand(struct mcts *g, int leaf, struct error *err)
{
    struct tree *tree = &g->tree;
    struct board root = g->game.board;
    struct tree_node children[MAX_MOVES];
    int length = g->game.length, count = 0;
    play_to(&g->game, tree->nodes, leaf);
    g->status = evaluator_expand(g->evaluator, g->worker, &g->game.board, children, &count, err);
    for (int i = 0; i < count; i++)
        judge(&g->game, &children[i]);
    take_back(&g->game, length, &root);
    if (g->status != SEARCH_OK)
        return false;

    put_mate_first(children, count);
    tree_expand(tree, leaf, children, count);
    g->open_leaves--;
    for (int i = tree->node_count - count; i < tree->node_count; i++)
        g->open_leaves += can_expand(tree, i);
    for (int i = 0; !leaf && i < count; i++) /* the root is worth what its best move is */
        if (!i || -wdl_value(children[i].wdl) > wdl_value(tree->nodes[0].wdl))
            tree->nodes[0].wdl = wdl_flip(children[i].wdl);
    return true;
}

bool mcts_expand(struct mcts *g, struct error *err)
{
    long most = g->settings->expansions;
    while (g->open_leaves && g->tree.expansions < most &&
           g->tree.descent_count < DESCENTS_AN_EXPANSION * most) {
        int leaf = puct_select_leaf(&g->now);
        if (can_expand(&g->tree, leaf) && !expand(g, leaf, err))
            return false;
        tree_add_descent(&g->tree, leaf);
        if (snapshot_advance(&g->now))
            return true;
    }
    return false;
}
