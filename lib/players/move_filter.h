/* The work of gen-move: asks a player for a move in each record's position, and adds the reply. */
#pragma once

#include "player/player.h"
#include "stream/filter.h"

/* `scores` tells whether the player adds each legal move's log-probability, which a journal must agree on. */
void move_filter_run(struct filter *filter, struct player *player, int batch_size, bool scores);
