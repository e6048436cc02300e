/* Stockfish's three best lines at every position of a game. */
#pragma once

#include "chess/game.h"
#include "engine/stockfish.h"

struct analyst_settings {
    struct stockfish_settings stockfish;
    long nodes, jobs;
    const char *cache; /* or NULL */
};

struct analyst;

struct analyst *analyst_open(const struct analyst_settings *settings, struct error *err);
void analyst_close(struct analyst *analyst);
const char *analyst_name(const struct analyst *analyst);

/* Appends JSON: for the start and after each ply, an array of [White's score, SAN moves], best first, which
 * is empty where the game is over. Each `worker` < jobs may call it while the others do. */
bool analyst_annotate(struct analyst *analyst, int worker, const struct game *game, struct str *out,
                      struct error *err);
