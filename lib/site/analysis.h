/* Stockfish's three best lines at every position of a game. */
#pragma once

#include "chess/game.h"
#include "engine/stockfish.h"

struct analysis_settings {
    struct stockfish_settings stockfish;
    long nodes, jobs;
    const char *cache; /* or NULL */
};

struct analysis;

struct analysis *analysis_open(const struct analysis_settings *settings, struct error *err);
void analysis_close(struct analysis *analyst);
const char *analysis_name(const struct analysis *analyst);

/* Appends JSON: for the start and after each ply, an array of [White's score, SAN moves], best first, which
 * is empty where the game is over. Each `worker` < jobs may call it while the others do. */
bool analysis_annotate(struct analysis *analyst, int worker, const struct game *game, struct str *out,
                       struct error *err);
