/* The arena's prompt: all that a model is told for one move of a game. It never lists the legal moves. */
#pragma once

#include "player/player.h"

#define ARENA_PROMPT_VERSION "arena wording 1" /* ratings under two wordings are not one player's */

void arena_prompt_write(const struct request *request, struct str *out);
