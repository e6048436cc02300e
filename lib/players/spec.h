/* Players as users name them:
 *
 *   random   material   human   rung:PERCENT
 *   stockfish[:ITEMS]   uci:PATH[,ITEMS]
 *       elo=N|min, nodes=N, depth=N, movetime=MS, clock=SECONDS, increment=SECONDS, option.NAME=VALUE
 *   model:NAME[,adapter=DIR,selection=S,context=C,revision=R,chat=true,temperature=X,top-k=N,seed=N]
 *   search:stockfish|lc0[,stop=RULE,expansions=N,unvisited=U,...]
 *   api:MODEL[,url=URL,endpoint=E,reasoning=R,max-tokens=N,...]
 *
 * Each also takes name=TEXT, rating=N, scale=TEXT, vendor=TEXT and release=YYYY-MM. */
#pragma once

#include "players/api.h"
#include "players/engine.h"
#include "players/mcts_player.h"
#include "players/model.h"

enum player_kind {
    PLAYER_RANDOM,
    PLAYER_MATERIAL,
    PLAYER_STOCKFISH,
    PLAYER_MODEL,
    PLAYER_UCI,
    PLAYER_RUNG,
    PLAYER_HUMAN,
    PLAYER_API,
    PLAYER_SEARCH
};

struct player_settings {
    /* From a program's options. */
    long seed, jobs;
    struct stockfish_settings stockfish;
    struct model_settings model;
    struct budget *purse; /* for a model behind an API */

    /* From the spec, which may also replace parts of `model`. */
    enum player_kind kind;
    const char *name, *scale, *release;
    const char *vendor;
    struct engine_settings engine;
    struct api_settings service;
    struct mcts_player_settings searcher;
    long rung;
    struct anchor anchor; /* as declared */
    char *words, *prefix; /* what its strings point into */
};

static inline bool is_model(enum player_kind kind) /* here, or behind an API */
{
    return kind == PLAYER_MODEL || kind == PLAYER_API;
}

static inline bool runs_engines(enum player_kind kind) /* up to `jobs` processes */
{
    return kind == PLAYER_STOCKFISH || kind == PLAYER_UCI || kind == PLAYER_RUNG || kind == PLAYER_SEARCH;
}

/* Settings for another player of the same games: only what all share is kept. */
struct player_settings player_settings_shared(const struct player_settings *settings);

void player_settings_free(struct player_settings *settings); /* after closing the player */

/* A failure is a mistake in the spec. */
bool player_spec_read(const char *spec, struct player_settings *settings, struct error *err);

/* The same for the player that a program tests, whom --model or --adapter may name instead; `spec` may be
 * NULL. */
bool player_choose(const char *spec, struct player_settings *settings, struct error *err);

/* Ends the program if its command line has an option that would do nothing for that player. */
void player_refuse_options(const struct command *command, const struct player_settings *settings);

/* The settings outlive the player. */
struct player *player_open(struct player_settings *settings, struct error *err);
