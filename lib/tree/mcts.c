#include "tree/mcts.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "tree/game_path.h"
#include "tree/puct_selection.h"

/* Once the search has found a mate, nearly every descent ends there and expands nothing. This limit ends such
 * a search. */
enum { MAX_DESCENTS_PER_EXPANSION = 50 };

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

void mcts_begin(struct mcts *mcts, const struct board *board, const struct game *game)
{
    game_path_begin(&mcts->game, board, game);
    mcts->tree.unvisited = mcts->settings->unvisited;
    mcts->tree.depth_limit = (int)mcts->settings->depth_limit;
    mcts->tree.c_puct = mcts->settings->c_puct;
    tree_begin(&mcts->tree, (struct wdl){0});
    snapshot_begin(&mcts->snapshot, &mcts->tree);
    mcts->status = SEARCH_OK;
    mcts->open_leaves = 1;
}

void mcts_free(struct mcts *mcts)
{
    tree_free(&mcts->tree);
    snapshot_free(&mcts->snapshot);
    game_free(&mcts->game);
}

/* Moves a mating move to the front. The first child wins ties, and a mate must not lose a tie to another move
 * that the engine also gives a certain win. */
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

static bool expand(struct mcts *mcts, int leaf, struct error *err)
{
    struct tree *tree = &mcts->tree;
    struct tree_node children[MAX_MOVES];
    int count = 0;
    struct game_mark root = game_path_play(&mcts->game, tree->nodes, leaf);
    mcts->status = evaluator_expand(mcts->evaluator, mcts->worker, &mcts->game.board, children, &count, err);
    for (int i = 0; i < count; i++)
        detect_game_end(&mcts->game, &children[i], 0);
    game_path_undo(&mcts->game, root);
    if (mcts->status != SEARCH_OK)
        return false;

    put_mate_first(children, count);
    tree_expand(tree, leaf, children, count);
    mcts->open_leaves--;
    for (int i = tree->node_count - count; i < tree->node_count; i++)
        mcts->open_leaves += can_expand(tree, i);
    /* The root has no parent to evaluate it, so it takes the WDL of its best move. */
    for (int i = 0; !leaf && i < count; i++)
        if (!i || -wdl_value(children[i].wdl) > wdl_value(tree->nodes[0].wdl))
            tree->nodes[0].wdl = wdl_flip(children[i].wdl);
    return true;
}

bool mcts_expand(struct mcts *mcts, struct error *err)
{
    long max_expansions = mcts->settings->expansions;
    while (mcts->open_leaves && mcts->tree.expansions < max_expansions &&
           mcts->tree.descent_count < MAX_DESCENTS_PER_EXPANSION * max_expansions) {
        int leaf = puct_select_leaf(&mcts->snapshot);
        if (can_expand(&mcts->tree, leaf) && !expand(mcts, leaf, err))
            return false;
        tree_add_descent(&mcts->tree, leaf);
        if (snapshot_advance(&mcts->snapshot))
            return true;
    }
    return false;
}
