/* A player that answers on time. It thinks in a thread of its own, and a turn that it cannot finish well, or
 * soon enough, ends with a legal move drawn at random. One thread calls these functions. */
#pragma once

#include "player/player.h"

struct move_request {
    struct move_list allowed; /* legal ones; none if there is no move to make */
    double seconds;           /* INFINITY for no limit */
    bool held;                /* there is no answer, and the time does not run, until it is released */
    uint64_t game_key;
};

struct move_result {
    struct move move;   /* null if none was allowed */
    struct error drawn; /* why, if the move is not the player's */
    int eval_cp;        /* the mover's: the player's own score, else the material balance after the move */
};

struct timed_player;

/* `answer` is called once for each turn, from another thread. The player is borrowed. */
struct timed_player *timed_player_start(struct player *player, long seed,
                                        void (*answer)(const struct move_result *outcome));

void timed_player_begin(struct timed_player *thinker, const struct game *game,
                        const struct move_request *turn); /* copies both */
void timed_player_release(struct timed_player *thinker);

/* Both return once any open turn has its answer: the first waits for the player, and the second does not. */
void timed_player_finish(struct timed_player *thinker);
void timed_player_stop(struct timed_player *thinker);

/* A player cannot be interrupted. If it is still at work this returns false, and the process should end. */
bool timed_player_end(struct timed_player *thinker);
