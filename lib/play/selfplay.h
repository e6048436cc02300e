/* self-play's work: full-strength Stockfish plays Stockfish at each chosen Skill Level, and the games become
 * training positions (see play/selfplay_positions.h).
 *
 * All games start from the standard position, and differ only by the weaker side's random choices. So level
 * 20 against itself is always the same game. At a low depth a middle level can beat level 20, because a
 * weakened Stockfish searches its four best moves (MultiPV 4) and then picks among them. */
#pragma once

#include "engine/stockfish.h"
#include "play/selfplay_positions.h"

struct selfplay_settings {
    struct stockfish_settings stockfish;
    bool levels[TOP_LEVEL + 1]; /* the levels to play against */
    long games;                 /* against each level */
    long depth, hash_mb, jobs;
    const char *pgn;
};

/* Parses a list such as "0-5,10" into settings->levels. A failure is a usage error. */
bool selfplay_read_levels(struct selfplay_settings *settings, const char *list, struct error *err);

/* Plays the games, writes a record for each move that is kept, and emits the manifest's facts. */
bool selfplay_run(const struct selfplay_settings *settings, struct filter *filter, struct error *err);
