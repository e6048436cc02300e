#include "tree/game_path.h"

void game_path_begin(struct game *path, const struct board *board, const struct game *game)
{
    if (game)
        game_copy(path, game);
    else
        game_begin(path, board);
}

struct game_mark game_path_play(struct game *game, const struct tree_node *nodes, int node)
{
    struct game_mark mark = {game->length, game->board};
    struct move line[TREE_MAX_DEPTH];
    int depth = nodes[node].depth;
    for (int ply = depth; ply-- > 0; node = nodes[node].parent)
        line[ply] = nodes[node].move;
    for (int ply = 0; ply < depth; ply++)
        game_play(game, line[ply]);
    return mark;
}

void game_path_undo(struct game *game, struct game_mark mark)
{
    game->length = mark.length;
    game->board = mark.board;
}

void detect_game_end(struct game *game, struct tree_node *child, int since)
{
    struct game_mark parent = {game->length, game->board};
    game_play(game, child->move);
    enum ending ending = board_ending(&game->board);
    int occurrences = game_repetitions(game);
    bool repeats = occurrences > 2 || (occurrences == 2 && game_repetitions_since(game, since) == 2);
    if ((child->terminal = ending || repeats || game->board.halfmove_clock >= 100))
        child->wdl = (struct wdl){.loss = ending == CHECKMATE};
    game_path_undo(game, parent);
}
