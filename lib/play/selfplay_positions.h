/* Turns self-play games into training positions. The winner's moves are kept, or both sides' after a draw. A
 * move is left out if the same FEN and move have been written before. */
#pragma once

#include "chess/board.h"
#include "stream/filter.h"

enum { TOP_LEVEL = 20 }; /* Stockfish's Skill Level at full strength, which is every game's `player` */

/* The caller sets `filter`, and zeroes the rest. */
struct selfplay_positions {
    struct filter *filter;
    long repeats; /* moves left out as duplicates */

    /* Private. */
    void *seen; /* a tsearch tree of "FEN move" strings */
};

/* True unless `mover` lost the game. */
bool selfplay_positions_keeps(const char *result, enum color mover);

/* The `write` callback of a struct game_log, which writes one game's positions to stdout. Besides a game
 * record's usual fields, `game` has `level` and `white_evals_cp`, with a number or null for each ply. */
bool selfplay_positions_add_game(void *positions, struct json game, struct error *err);
void selfplay_positions_free(struct selfplay_positions *positions);
