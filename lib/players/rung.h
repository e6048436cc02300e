/* The ladder below Stockfish's range: its weakest setting, with a percentage of its moves made at random. */
#pragma once

#include "players/engine.h"

/* The percentages that are calibrated, the weakest first. */
enum { LADDER_RUNGS = 9 };
extern const int ladder_rungs[LADDER_RUNGS];

/* It is an anchor, marked as extrapolated, if the ladder's file rates it for this version of Stockfish. That
 * file is $CHESSPIPE_LADDER, else data/ladder.jsonl. */
struct player *rung_player_open(const struct stockfish_settings *stockfish, int percent, long seed, int jobs,
                                struct error *err);
