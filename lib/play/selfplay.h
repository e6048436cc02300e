/* Stockfish at full strength against itself at each Skill Level, as positions to train on. */
#pragma once

#include "engine/stockfish.h"
#include "play/selfplay_positions.h"

struct selfplay_settings {
    struct stockfish_settings stockfish;
    bool levels[TOP_LEVEL + 1]; /* which to play against */
    long games;                 /* a level */
    long depth, hash_mb, jobs;
    const char *pgn;
};

/* Reads a list such as "0-5,10". A failure is a mistake in the option. */
bool selfplay_read_levels(struct selfplay_settings *settings, const char *list, struct error *err);

/* Writes a record a move that is kept, and emits the manifest's facts. */
bool selfplay_run(const struct selfplay_settings *settings, struct filter *filter, struct error *err);
