/* The engine's side of the UCI protocol, on stdin and stdout, for any player. */
#pragma once

#include "player/player.h"

struct uci_settings {
    long seed;       /* of UCI_Elo's choices, and of the random moves that stand in when the player fails */
    long threads;    /* the default of the option Threads */
    long nodes;      /* a limit on every search; 0 for none */
    bool is_builtin; /* the player is the built-in model */
};

/* Serves commands until `quit` or the end of the input. If the player is still working at the end, this exits
 * the process and does not return. */
bool uci_serve(struct player *player, const struct uci_settings *settings, struct error *err);
