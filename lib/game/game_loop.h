/* The one game loop. Many games advance in rounds: each round puts every game's question to the side to move,
 * and then collects the answers. So a model's batch depends on the order of the games and never on timing,
 * and engines think while it computes. Only a service is not waited for: its games join a later round. */
#pragma once

#include "game/opening.h"
#include "player/player.h"

/* One game. Whoever arranges it fills in the first four. */
struct live_game {
    struct player *players[2]; /* by colour */
    const struct opening *opening;
    long number;
    uint64_t key; /* the same in any run that has this game, and no other game's: for the players' draws */

    struct game game;
    const char *result, *termination; /* NULL while it goes on; the result is "*" if it was cut short */
    double seconds;
    long expansions[2];  /* of all its trees, by colour */
    double cost[2];      /* dollars, by colour; NAN if unknown */
    struct str notes[2]; /* the arranger's; empty at the start */

    /* Private. */
    struct request request;
    long clock_ms[2];
    int strikes[2];
    struct str last_reply[2];
    bool live, asked, replied;
};

/* Its service has failed for good, or it has left three games running with no result: it should get no more.
 */
bool player_is_dropped(const struct player *player);
bool explain_drop(const struct player *player, struct error *err); /* always false */

struct game_loop {
    int boards;     /* games at once */
    int batch_size; /* the most questions that a player gets in a round */
    int max_plies;  /* a draw, counting the opening's */

    void *context;
    bool (*arrange)(void *context, struct live_game *bout); /* false if there is no other game */
    void (*answered)(void *context, struct live_game *bout,
                     const struct request *request); /* before the answer, or the outage, counts */
    bool (*finished)(void *context, struct live_game *bout, struct error *err);
};

/* Plays until no game is left. If an engine or a device fails, so does this; if a service does, or an
 * answer is truncated or filtered, that game ends. None is anybody's loss. */
bool game_loop_run(const struct game_loop *loop, struct error *err);
