/* A game in progress: a board that remembers how it was reached, which repetition needs. */
#pragma once

#include <stddef.h>

#include "base/hash.h"
#include "base/json.h"
#include "chess/board.h"

enum { GAME_MAX_PLIES = 20000 }; /* of a game that is read; the rules end every game before 17,700 */

struct game_ply {
    struct move move;
    uint64_t key; /* of the board that it was played on */
};

struct game { /* zeroed at first; beginning again reuses its memory */
    struct board start, board;
    struct game_ply *plies;
    int length;
    size_t capacity;
};

void game_begin(struct game *game, const struct board *start);
void game_copy(struct game *to, const struct game *from);
void game_play(struct game *game, struct move move); /* as make_move */
/* The same for a move that was read, which fails past GAME_MAX_PLIES. */
bool game_extend(struct game *game, struct move move, struct error *err);
/* Plays a record's `moves`, an array of UCI. An error names the one that is not legal. */
bool game_play_moves(struct game *game, struct json moves, struct error *err);
void game_free(struct game *game);

/* A game's id is a hash of its first position and its moves, so copies of a game have one id whatever their
 * tags say. It begins as the board_key of that position, and each move extends it. */
static inline uint64_t game_id_extend(uint64_t id, struct move move)
{
    return hash_mix(id, move.from | move.to << 8 | move.promotion << 16);
}

int game_repetitions(const struct game *game); /* how often the present position has stood, now included */
enum ending game_ending(const struct game *game);

/* Appends the moves from ply `first` on as PGN has them: "3... a6 4. Ba4". */
void game_write_san(const struct game *game, int first, struct str *out);
