/* A UCI engine as a player. Each worker thread drives one engine process, and starts searching as soon as a
 * request is submitted. */
#pragma once

#include "engine/stockfish.h"
#include "player/player.h"

enum { ELO_FULL_STRENGTH = 0, ELO_MIN = -1 }; /* ELO_MIN stands for the engine's lowest UCI_Elo */

/* A search limit of 0 is not set. If no limit is set, full-strength Stockfish searches STOCKFISH_NODES nodes,
 * which is deterministic, and any other engine or strength searches for 100 ms. */
struct engine_settings {
    const char *path; /* the engine's program; NULL for Stockfish */
    long elo, nodes, depth, movetime_ms;
    double clock, increment;    /* seconds */
    struct string_list options; /* UCI options: a name, its value, the next name... */
    double random_share; /* the fraction of moves played at random, by a hash of the seed and the FEN */
};

/* Runs up to `jobs` engine processes. An engine with an `elo` and no random moves is a rating anchor at that
 * Elo. The processes die with the calling thread, so that thread must outlive the player. */
struct player *engine_player_open(const struct stockfish_settings *stockfish, struct engine_settings settings,
                                  long seed, int jobs, struct error *err);

/* The name that the engine gave in `id name`. */
const char *engine_player_name(const struct player *player);
