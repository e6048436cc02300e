/* What a model is told in a game besides its prompt. It stands before the prompt, which so ends as it did in
 * training. */
#pragma once

#include "player/player.h"

/* Appends lines for the game's last `plies` moves, and after a refusal for its cause and perhaps the legal
 * moves. */
void game_context_write(const struct request *request, int plies, bool list_legal, struct str *out);
