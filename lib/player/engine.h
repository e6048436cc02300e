/* Stockfish as a player. Its engines think on threads of their own, from the moment of submission. */
#pragma once

#include "engine/stockfish.h"
#include "player/player.h"

enum { ELO_FULL_STRENGTH = 0, ELO_MIN = -1 };

/* With neither limit: STOCKFISH_NODES at full strength, which repeats exactly, and 100 ms at an Elo. */
struct engine_strength {
    long elo, nodes, movetime_ms;
};

/* The calling thread must outlive the player. */
struct player *engine_player_open(const struct stockfish_settings *stockfish, struct engine_strength strength,
                                  int jobs, struct error *err);
