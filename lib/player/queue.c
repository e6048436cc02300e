#include "player/queue.h"

#include "base/memory.h"

void queue_push(struct queue *queue, struct request *request)
{
    request->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
    queue->count++;
}

struct request *queue_pop(struct queue *queue)
{
    struct request *request = queue->first;
    if (request) {
        queue->first = request->next;
        queue->count--;
    }
    return request;
}

void queue_remove(struct queue *queue, struct request *request)
{
    struct queue kept = {0};
    for (struct request *other; (other = queue_pop(queue));)
        if (other != request)
            queue_push(&kept, other);
    *queue = kept;
}

void batch_submit(struct player *player, struct request *request)
{
    queue_push(&((struct batch_player *)player)->waiting, request);
}

struct request *batch_collect(struct player *player)
{
    struct batch_player *self = (struct batch_player *)player;
    if (self->waiting.count && !self->finished.count) {
        struct request **batch = xcalloc(self->waiting.count, sizeof *batch);
        int count = 0;
        for (struct request *request; (request = queue_pop(&self->waiting));)
            queue_push(&self->finished, batch[count++] = request);
        self->answer(self, batch, count);
        free(batch);
    }
    return queue_pop(&self->finished);
}

void batch_cancel(struct player *player, struct request *request)
{
    struct batch_player *self = (struct batch_player *)player;
    queue_remove(&self->waiting, request);
    queue_remove(&self->finished, request);
}
