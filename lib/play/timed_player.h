/* Wraps a player so that every request for a move is answered on time, as UCI requires.
 *
 * Most players cannot be interrupted, so the player runs on one thread while a timer thread watches the
 * deadline. If the player fails, answers illegally or is too slow, the answer is a random allowed move. A
 * player that searches reports its best move as it goes, so that move is the answer instead. Call these
 * functions from one thread only. */
#pragma once

#include "play/time_control.h"
#include "player/player.h"

struct move_request {
    struct move_list allowed; /* the legal moves to choose from; empty if there is no move to make */
    struct time_budget time;
    bool held;         /* for `go ponder` and `go infinite`: no answer and no clock until released */
    uint64_t game_key; /* as in struct request */

    /* For a player that searches. Zeros leave its own settings. */
    long nodes;
    int threads;
    double temperature;
};

struct move_result {
    struct move move;      /* the null move if none was allowed */
    struct error fallback; /* set, to the reason, if the move is random and not the player's */
    int eval_cp; /* for the mover: the player's score, or else the material balance after the move */
    struct search_report search; /* its `nodes` is 0 unless the player searches */
    double seconds;              /* that the search has taken */
};

struct timed_player;

/* The calls are made on other threads, but never two at once. */
struct move_listener {
    void (*progress)(void *context, const struct move_result *result); /* now and then during a search */
    void (*answer)(void *context, const struct move_result *result);   /* exactly once for each request */
    void *context;
};

/* The player is borrowed. */
struct timed_player *timed_player_start(struct player *player, long seed, struct move_listener listener);

/* Finishes any earlier request, and then starts this one. Copies `game` and `turn`. */
void timed_player_begin(struct timed_player *timed, const struct game *game, const struct move_request *turn);

/* Starts the clock of a held request, for `ponderhit`. */
void timed_player_release(struct timed_player *timed);

/* Releases the open request, if there is one, and waits until it is answered. A held search with no time
 * limit is stopped. */
void timed_player_finish(struct timed_player *timed);

/* Has the open request, if there is one, answered at once, without waiting for the player. */
void timed_player_stop(struct timed_player *timed);

/* Stops and frees the wrapper. If the player is still working, this returns false and frees nothing, and the
 * caller should exit the process. */
bool timed_player_end(struct timed_player *timed);
