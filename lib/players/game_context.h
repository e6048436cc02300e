/* Extra lines that a model sees during a game: the moves so far, and feedback on an illegal answer. The lines
 * go before the model's own prompt, so that the prompt still ends as it did in training. */
#pragma once

#include "player/player.h"

/* Appends the game's last `plies` moves in SAN, if `plies` is not 0. After a rejected answer, also appends
 * the reason and, if `list_legal`, the legal moves. Player ids do not cover this wording, so it must not
 * change. */
void game_context_write(const struct request *request, int plies, bool list_legal, struct str *out);
