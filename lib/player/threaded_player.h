/* For those who write a player that thinks on threads of its own, from the moment of submission. */
#pragma once

#include <pthread.h>

#include "player/queue.h"

struct threaded_player {
    struct player player;
    /* Fills in the reply. The request is the worker's own copy, so the caller may take back the original. */
    void (*answer)(struct threaded_player *self, int worker, struct request *request);

    /* Private. */
    struct worker *workers;
    int worker_count;
    pthread_mutex_t lock; /* guards what follows, and each worker's request */
    pthread_cond_t submitted, answered;
    struct queue waiting, finished;
    bool closing;
};

bool threaded_player_start(struct threaded_player *self, int workers, struct error *err);
void threaded_player_stop(struct threaded_player *self); /* whether or not it was started */

/* For `answer`: is its request still outstanding? */
bool threaded_player_is_wanted(struct threaded_player *self, int worker);

void threaded_player_submit(struct player *player, struct request *request);
struct request *threaded_player_collect(struct player *player);
void threaded_player_cancel(struct player *player, struct request *request);
bool threaded_player_has_reply(struct player *player);
