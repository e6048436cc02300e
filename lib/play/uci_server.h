/* The engine's side of UCI, on stdin and stdout, for any player. */
#pragma once

#include "player/player.h"

/* Returns after `quit`, or at the end of the input; but ends the process if the player is still at work. */
bool uci_serve(struct player *player, long seed, struct error *err);
