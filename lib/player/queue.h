/* Building blocks for implementing a player: a FIFO of requests, and the submit, collect and cancel
 * operations of a player that computes on its caller's thread. */
#pragma once

#include "player/player.h"

/* A zeroed queue is empty. Requests are linked through request->next, so a request is in one queue at
 * most. */
struct queue {
    struct request *first, *last;
    int count;
};

void queue_push(struct queue *queue, struct request *request);
struct request *queue_pop(struct queue *queue);                  /* the oldest request, or NULL */
void queue_remove(struct queue *queue, struct request *request); /* does nothing if the request is absent */

/* Submitting only queues a request. When collect finds no finished request, it answers all that are waiting
 * as one batch. */
struct batch_player {
    struct player player;
    /* Fills in each reply. The requests are in the order of submission, and the array may be overwritten. */
    void (*answer)(struct batch_player *self, struct request **requests, int count);
    struct queue waiting, finished;
};

/* For the player's struct player_ops. */
void batch_submit(struct player *player, struct request *request);
struct request *batch_collect(struct player *player);
void batch_cancel(struct player *player, struct request *request);
