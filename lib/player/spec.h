/* Players as users name them:
 *
 *   random   material   human   rung:PERCENT
 *   stockfish[:ITEMS]   uci:PATH[,ITEMS]
 *       elo=N|min, nodes=N, depth=N, movetime=MS, clock=SECONDS, increment=SECONDS, option.NAME=VALUE
 *   model:NAME[,adapter=DIR,selection=S,context=C,revision=R,chat=true,temperature=X,top-k=N,seed=N]
 *
 * Each also takes name=TEXT and rating=N. */
#pragma once

#include "player/engine.h"
#include "player/model.h"

enum player_kind {
    PLAYER_RANDOM,
    PLAYER_MATERIAL,
    PLAYER_STOCKFISH,
    PLAYER_MODEL,
    PLAYER_UCI,
    PLAYER_RUNG,
    PLAYER_HUMAN
};

struct player_settings {
    /* From a program's options. */
    long seed, jobs;
    struct stockfish_settings stockfish;
    struct model_settings model;

    /* From the spec, which may also replace parts of `model`. */
    enum player_kind kind;
    const char *name;
    struct engine_settings engine;
    long rung;
    struct anchor anchor; /* as declared */
    char *words;          /* what its strings point into */
};

void player_settings_free(struct player_settings *settings); /* after closing the player */

/* A failure is a mistake in the spec. */
bool player_spec_read(const char *spec, struct player_settings *settings, struct error *err);

/* The same for the player that a program tests, whom --model or --adapter may name instead; `spec` may be
 * NULL. */
bool player_choose(const char *spec, struct player_settings *settings, struct error *err);

/* The settings outlive the player. */
struct player *player_open(struct player_settings *settings, struct error *err);
