/* A person at the terminal. The board goes to stderr, since stdout is for records, and moves come from stdin.
 */
#pragma once

#include "player/player.h"

struct player *human_player_open(void);

/* For the person to see: the other side's answer with its likeliest moves, if it scored them; and how the
 * game ended. */
void human_show_answer(const struct player *other, const struct request *request);
void human_show_end(const struct board *board, enum color own, const char *result, const char *termination);
