/* A person at the terminal as a player. Moves are read from stdin, in SAN or UCI. The board is drawn on
 * stderr, because stdout carries records. */
#pragma once

#include "player/player.h"

struct player *human_player_open(void);

/* Shows the person the opponent's answer, with the opponent's three likeliest moves if the reply has
 * scores. */
void human_show_answer(const struct player *opponent, const struct request *request);

/* Shows the final position from the side of `human_color`, and the result. */
void human_show_end(const struct board *board, enum color human_color, const char *result,
                    const char *termination);
