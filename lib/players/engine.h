/* A UCI engine as a player. Its processes think on threads of their own, from the moment of submission. */
#pragma once

#include "engine/stockfish.h"
#include "player/player.h"

enum { ELO_FULL_STRENGTH = 0, ELO_MIN = -1 };

/* With no limit: STOCKFISH_NODES for Stockfish at full strength, which repeats exactly, and otherwise 100 ms.
 */
struct engine_settings {
    const char *path; /* of another engine than Stockfish */
    long elo, nodes, depth, movetime_ms;
    double clock, increment;    /* seconds */
    struct string_list options; /* a name, its value, a name... */
    double random_share;        /* of its moves, chosen by a hash of the seed and the FEN */
};

/* One at a UCI_Elo is an anchor, unless it moves at random too. The calling thread must outlive the player.
 */
struct player *engine_player_open(const struct stockfish_settings *stockfish, struct engine_settings settings,
                                  long seed, int jobs, struct error *err);

const char *engine_player_name(const struct player *player); /* its `id name` */
