/* The game loop of elo-play, self-play and arena-play, which plays many games at once.
 *
 * Games advance in rounds. A round submits each game's position to the side to move, and then collects the
 * replies. So a model's batches depend only on the order of the games and never on timing, and engines search
 * while the model computes. The exception is a hosted model: a round does not wait for its reply, and its
 * game rejoins a later round. */
#pragma once

#include "game/opening.h"
#include "player/player.h"

/* A game in progress. */
struct live_game {
    /* Set by the caller's next_game. */
    struct player *players[2]; /* by colour */
    const struct opening *opening;
    long number;  /* games with lower numbers are asked first */
    uint64_t key; /* seeds the players' sampling; unique to this game, and the same in every run */

    struct game game;
    const char *result, *termination; /* NULL until the game ends; the result "*" means that it was aborted */
    double seconds;                   /* wall-clock time, valid once the game has ended */
    long expansions[2];               /* MCTS expansions, by colour */
    double cost[2];                   /* dollars, by colour; NAN if unknown or not a hosted model */
    struct str attempts[2];           /* by colour, for game_writer_add_attempt to fill; empty at the start */

    /* Private. */
    struct request request;
    long clock_ms[2];
    int strikes[2];
    struct str last_reply[2];
    bool active, asked, replied;
};

/* True if the player should get no more games: its service has failed permanently, or the player has caused
 * three games in a row to be aborted. */
bool player_is_dropped(const struct player *player);

/* Sets `err` to the reason why the player was dropped. Always returns false. */
bool fail_with_drop_reason(const struct player *player, struct error *err);

struct game_loop {
    int concurrency; /* games in progress at once */
    int batch_size;  /* the most requests that one player has outstanding */
    int max_plies;   /* a game of this length, opening included, is a draw */

    /* Passed to the three callbacks. */
    void *context;

    /* Sets up the next game, or returns false if there is none for now. */
    bool (*next_game)(void *context, struct live_game *live);

    /* Sees each reply but a resignation, even an illegal or failed one, before the reply changes the game. */
    void (*on_reply)(void *context, struct live_game *live, const struct request *request);

    /* Gets each game that has ended. Returning false stops the loop. */
    bool (*on_game_end)(void *context, struct live_game *live, struct error *err);
};

/* Plays until no game is in progress and next_game has no more. A failure never counts as a loss. If an
 * engine or a device fails, the whole loop fails. If a service fails, or an answer is truncated or filtered,
 * only that game is aborted. */
bool game_loop_run(const struct game_loop *loop, struct error *err);
