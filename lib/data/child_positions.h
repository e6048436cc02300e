/* perturb --play: replaces each position by the position after one move. A search meets many positions that
 * follow a bad move, and games have few of them, so a value head needs such positions as training data. */
#pragma once

#include "stream/filter.h"

/* Plays each record's `move`, or if it has no such field, its training target. The new record has only the
 * FEN and the fields that say which game, puzzle and split it belongs to. A record is left out if its move is
 * null or illegal, or ends the game. */
void write_child_positions(struct filter *filter);
