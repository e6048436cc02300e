/* Baseline players that need no search. Each picks among equal moves by a hash of the seed and the FEN, so an
 * answer does not depend on earlier requests. */
#pragma once

#include "player/player.h"

/* Plays a uniformly random legal move. */
struct player *random_player_open(long seed);

/* Plays a mate in one if there is one, and otherwise a move that leaves the best material balance: pawn 100,
 * knight 320, bishop 330, rook 500, queen 900. */
struct player *material_player_open(long seed);
