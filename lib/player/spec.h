/* Players as users name them:
 *
 *   random   material   stockfish[:elo=N|min,nodes=N,movetime=MS]
 *   model:NAME[,adapter=DIR,selection=S,revision=R]
 *
 * Each also takes name=TEXT. */
#pragma once

#include "player/engine.h"
#include "player/model.h"

enum player_kind { PLAYER_RANDOM, PLAYER_MATERIAL, PLAYER_STOCKFISH, PLAYER_MODEL };

struct player_settings {
    /* From a program's options. */
    long seed, jobs;
    struct stockfish_settings stockfish;
    struct model_settings model;

    /* From the spec, which may also replace parts of `model`. */
    enum player_kind kind;
    const char *name;
    struct engine_strength strength;
    char *words; /* what its strings point into; the caller frees it, after closing the player */
};

/* A failure is a mistake in the spec. */
bool player_spec_read(const char *spec, struct player_settings *settings, struct error *err);

/* The settings outlive the player. */
struct player *player_open(struct player_settings *settings, struct error *err);
