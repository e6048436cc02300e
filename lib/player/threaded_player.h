/* For those who write a player that thinks on threads of its own, from the moment of submission. */
#pragma once

#include <pthread.h>

#include "player/queue.h"

struct crew_player {
    struct player player;
    /* Fills in the reply. The request is the worker's own copy, so the caller may take back the original. */
    void (*answer)(struct crew_player *self, int worker, struct request *request);

    /* Private. */
    struct worker *workers;
    int worker_count;
    pthread_mutex_t lock; /* guards what follows, and each worker's request */
    pthread_cond_t submitted, answered;
    struct queue waiting, finished;
    bool closing;
};

bool crew_start(struct crew_player *self, int workers, struct error *err);
void crew_stop(struct crew_player *self); /* whether or not it was started */

/* For `answer`: is its request still outstanding? */
bool crew_is_wanted(struct crew_player *self, int worker);

void crew_submit(struct player *player, struct request *request);
struct request *crew_collect(struct player *player);
void crew_cancel(struct player *player, struct request *request);
bool crew_has_reply(struct player *player);
