/* gen-move's filter: asks a player for a move in each record's position, and adds the reply to the record. */
#pragma once

#include "player/player.h"
#include "stream/filter.h"

/* Processes all of the filter's input. `scores` says whether the player was opened to score every legal move;
 * a journal resumes only with the same player and the same value. */
void move_filter_run(struct filter *filter, struct player *player, int batch_size, bool scores);
