/* A player that answers on time. It thinks in a thread of its own, and a turn that it cannot finish well, or
 * soon enough, ends with a legal move drawn at random. One thread calls these functions. */
#pragma once

#include "player/player.h"

struct turn {
    struct move_list allowed; /* legal ones; none if there is no move to make */
    double seconds;           /* INFINITY for no limit */
    bool held;                /* there is no answer, and the time does not run, until it is released */
    uint64_t game_key;
};

struct outcome {
    struct move move;   /* null if none was allowed */
    struct error drawn; /* why, if the move is not the player's */
    int eval_cp;        /* the mover's: the player's own score, else the material balance after the move */
};

struct thinker;

/* `answer` is called once for each turn, from another thread. The player is borrowed. */
struct thinker *thinker_start(struct player *player, long seed,
                              void (*answer)(const struct outcome *outcome));

void thinker_begin(struct thinker *thinker, const struct game *game,
                   const struct turn *turn); /* copies both */
void thinker_release(struct thinker *thinker);

/* Both return once any open turn has its answer: the first waits for the player, and the second does not. */
void thinker_finish(struct thinker *thinker);
void thinker_stop(struct thinker *thinker);

/* A player cannot be interrupted. If it is still at work this returns false, and the process should end. */
bool thinker_end(struct thinker *thinker);
