/* The engine's side of the UCI protocol, on stdin and stdout, for any player. */
#pragma once

#include "player/player.h"

/* Serves commands until `quit` or the end of the input. `seed` chooses the random moves that stand in when
 * the player fails. If the player is still working at the end, this exits the process and does not return. */
bool uci_serve(struct player *player, long seed, struct error *err);
