/* Games into positions to train on: the winner's moves, or after a draw both sides', and none twice. */
#pragma once

#include "chess/board.h"
#include "stream/filter.h"

enum { TOP_LEVEL = 20 }; /* Stockfish's Skill Level at full strength: the games' `player` */

struct selfplay_positions { /* zeroed at first, but for the filter */
    struct filter *filter;
    long repeats; /* left out, for the whole FEN and the move of an earlier one */

    /* Private. */
    void *seen; /* a tree */
};

bool selfplay_positions_keeps(const char *result, enum color mover);

/* As a ledger's `write`. The game record also has `level`, and in `white_evals_cp` a number or null a ply. */
bool selfplay_positions_add_game(void *harvest, struct json game, struct error *err);
void selfplay_positions_free(struct selfplay_positions *harvest);
