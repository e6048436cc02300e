/* Follows a search tree's moves in a game, so that a search can apply the rules that depend on earlier moves.
 */
#pragma once

#include "chess/game.h"
#include "tree/tree.h"

/* Sets `path` to a copy of `game` or, if that is NULL, to a game that starts from `board`. */
void game_path_begin(struct game *path, const struct board *board, const struct game *game);

/* A point to which a game can be cut back. */
struct game_mark {
    int length;
    struct board board;
};

/* Plays the moves from the tree's root to `node`, and returns the point before them. */
struct game_mark game_path_play(struct game *game, const struct tree_node *nodes, int node);
void game_path_undo(struct game *game, struct game_mark mark);

/* Marks the child as terminal if its move ends the game, and then replaces its WDL with the result. Checkmate
 * is a loss. Stalemate, insufficient material, fifty moves and a position's third occurrence are draws. So is
 * its second, if the first was at ply `since` of the game or later. */
void detect_game_end(struct game *game, struct tree_node *child, int since);
