/* Finding Stockfish, and starting a pool of it. */
#pragma once

#include "base/options.h"
#include "engine/pool.h"

enum { STOCKFISH_NODES = 50000 }; /* the usual budget of a search */

struct stockfish_settings {
    const char *path; /* a file, or a name to look for; NULL for "stockfish" */
    double timeout;   /* seconds; 0 to go by the search's limits */
};

// clang-format off
#define OPT_STOCKFISH(s) \
    OPT_STRING("stockfish", &(s)->path, "PATH", "the engine (default: stockfish on PATH or in /usr/games)"), \
    OPT_DOUBLE("engine-timeout", &(s)->timeout, 0.01, 1e9, \
               "restart an engine after X seconds (default: 30, plus 1 per 10,000 nodes)")
// clang-format on

/* Each engine has one thread and 64 MB of hash, if it can. `limits` are those of the searches to come. */
struct pool *stockfish_open(const struct stockfish_settings *settings, int jobs,
                            const struct search_request *limits, struct error *err);
