/* The prompt that general-purpose models get for one move of a game under the arena's rules.
 *
 * The prompt gives the model's colour, the moves so far, the opponent's last move, the model's previous reply
 * (if over 20 bytes), the FEN, a diagram, and why the last answer was rejected, if it was. The prompt never
 * lists the legal moves. */
#pragma once

#include "player/player.h"

/* Hashed into player ids in place of the text. Change the number whenever the wording changes, so that games
 * under different prompts are not rated as one player's. */
#define ARENA_PROMPT_VERSION "arena wording 1"

/* Appends the whole prompt to `out`. */
void arena_prompt_write(const struct request *request, struct str *out);
