/* The base of a player that works on its own threads, such as an engine or a hosted model. A pool of workers
 * takes requests from a queue as soon as they are submitted. */
#pragma once

#include <pthread.h>

#include "player/queue.h"

struct threaded_player {
    struct player player;
    /* Fills in the reply, on worker thread number `worker`. The request is the worker's own deep copy, so the
     * caller may cancel and free the original meanwhile. */
    void (*answer)(struct threaded_player *self, int worker, struct request *request);

    /* Private. */
    struct worker *workers;
    int worker_count;
    pthread_mutex_t lock; /* guards the fields below, and each worker's `request` */
    pthread_cond_t submitted, answered;
    struct queue waiting, finished;
    bool closing;
};

bool threaded_player_start(struct threaded_player *self, int workers, struct error *err);

/* Cancels all requests, and waits for the workers to exit. Safe to call if the player never started. */
void threaded_player_stop(struct threaded_player *self);

/* False once this worker's request has been cancelled. A slow `answer` polls this in order to stop early. */
bool threaded_player_is_wanted(struct threaded_player *self, int worker);

/* For the player's struct player_ops, and for its `has_reply`. */
void threaded_player_submit(struct player *player, struct request *request);
struct request *threaded_player_collect(struct player *player);
void threaded_player_cancel(struct player *player, struct request *request);
bool threaded_player_has_reply(struct player *player);
