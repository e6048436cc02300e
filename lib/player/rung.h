/* The ladder below Stockfish's range: its weakest setting, with a percentage of its moves made at random. */
#pragma once

#include "player/engine.h"

/* The percentages that data/ladder.jsonl rates, the weakest first. Returns their number. */
enum { MOST_RUNGS = 101 };
int ladder_rungs(int percents[static MOST_RUNGS]);

/* It is an anchor, marked as extrapolated, if that file has it for this version of Stockfish. */
struct player *rung_player_open(const struct stockfish_settings *stockfish, int percent, long seed, int jobs,
                                struct error *err);
