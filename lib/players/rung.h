/* Opponents weaker than Stockfish's lowest UCI_Elo. A rung is that weakest setting with a percentage of its
 * moves made at random, and the calibrated rungs form a ladder down to a random player. */
#pragma once

#include "players/engine.h"

/* The percentages of random moves that `make ladder` calibrates, weakest rung first. */
enum { LADDER_RUNGS = 9 };
extern const int ladder_rungs[LADDER_RUNGS];

/* The rung is a rating anchor, marked as extrapolated, if the ladder file rates it for this version of
 * Stockfish. The ladder file is $CHESSPIPE_LADDER, or else data/ladder.jsonl. Rung 0 makes no random moves,
 * and is an anchor at its UCI_Elo. */
struct player *rung_player_open(const struct stockfish_settings *stockfish, int percent, long seed, int jobs,
                                struct error *err);
