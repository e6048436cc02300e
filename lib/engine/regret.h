/* Regret: how many centipawns worse than the best move a player's move is, as the teacher judges them. */
#pragma once

#include "engine/teacher.h"
#include "stream/filter.h"

/* Adds the two scores and the regret to each of gen-move's records, and emits the manifest's facts. */
void regrets_write(struct filter *filter, struct teacher *teacher, int jobs);
