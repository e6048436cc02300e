/* For those who write a player: queues of requests, and the three queueing operations of a player that
 * computes on its caller's thread. */
#pragma once

#include "player/player.h"

struct queue { /* zeroed is empty */
    struct request *first, *last;
    int count;
};

void queue_push(struct queue *queue, struct request *request);
struct request *queue_pop(struct queue *queue);                  /* the oldest, or NULL */
void queue_remove(struct queue *queue, struct request *request); /* if it is there */

/* It keeps what is submitted, and the first collect after that answers it all as one batch. */
struct batch_player {
    struct player player;
    /* Fills in each reply. The requests are in the order of submission. */
    void (*answer)(struct batch_player *self, struct request **requests, int count);
    struct queue waiting, finished;
};

void batch_submit(struct player *player, struct request *request);
struct request *batch_collect(struct player *player);
void batch_cancel(struct player *player, struct request *request);
