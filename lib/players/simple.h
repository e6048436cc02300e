/* The players that need no search. A hash of the seed and the FEN makes each choice, so that an answer does
 * not depend on what was asked before. */
#pragma once

#include "player/player.h"

struct player *random_player_open(long seed);

/* Mates if it can; else takes any move that leaves the best balance of material. */
struct player *material_player_open(long seed);
