#include "base/parallel_map.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "base/cgroup.h"
#include "base/memory.h"

/* What the threads share. Item n uses slot n % slots. */
struct ring {
    const struct parallel_map *map;
    pthread_mutex_t reading; /* held across a read, which may block; guards `read` and `exhausted` */
    pthread_mutex_t lock;    /* guards the other fields */
    pthread_cond_t slot_freed;
    long read, written;      /* counts of items */
    bool exhausted, stopped; /* the input has ended; `write` has returned false */
    bool *finished;          /* for each slot: its work is done, and it waits to be written */
};

struct worker {
    struct ring *ring;
    int number;
    pthread_t thread;
};

/* Waits for a free slot, reads the next item into it, and returns the slot. Returns -1 if no work is left. */
static int read_next(struct ring *ring)
{
    const struct parallel_map *map = ring->map;
    pthread_mutex_lock(&ring->reading);
    pthread_mutex_lock(&ring->lock);
    while (!ring->stopped && ring->read - ring->written == map->slots)
        pthread_cond_wait(&ring->slot_freed, &ring->lock);
    bool stopped = ring->stopped;
    pthread_mutex_unlock(&ring->lock);

    int slot = (int)(ring->read % map->slots);
    ring->exhausted = ring->exhausted || stopped || !map->read(map->context, slot);
    if (ring->exhausted)
        slot = -1;
    else
        ring->read++;
    pthread_mutex_unlock(&ring->reading);
    return slot;
}

/* Marks the slot as finished. There is no writer thread: the thread that finishes the oldest slot writes that
 * slot and all the finished slots that directly follow it. */
static void finish_slot(struct ring *ring, int slot)
{
    const struct parallel_map *map = ring->map;
    pthread_mutex_lock(&ring->lock);
    ring->finished[slot] = true;
    while (!ring->stopped && ring->finished[slot = (int)(ring->written % map->slots)]) {
        ring->finished[slot] = false; /* keeps other threads out of this loop during the write */
        pthread_mutex_unlock(&ring->lock);
        bool keep_going = map->write(map->context, slot);
        pthread_mutex_lock(&ring->lock);
        ring->stopped = !keep_going;
        ring->written++;
        pthread_cond_broadcast(&ring->slot_freed);
    }
    pthread_mutex_unlock(&ring->lock);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    const struct parallel_map *map = worker->ring->map;
    for (int slot; (slot = read_next(worker->ring)) >= 0;) {
        map->work(map->context, slot, worker->number);
        finish_slot(worker->ring, slot);
    }
    return NULL;
}

void parallel_map_run(const struct parallel_map *map)
{
    struct ring ring = {map, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                        .finished = xcalloc(map->slots, sizeof(bool))};
    struct worker *workers = xcalloc(map->jobs, sizeof *workers);
    for (int i = 0; i < map->jobs; i++) {
        workers[i] = (struct worker){.ring = &ring, .number = i};
        int code = i ? pthread_create(&workers[i].thread, NULL, worker_main, &workers[i]) : 0;
        if (code)
            die("cannot start thread %d: %s", i + 1, strerror(code));
    }
    worker_main(&workers[0]);
    for (int i = 1; i < map->jobs; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    free(ring.finished);
}

int processor_count(void)
{
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)fmax(1, fmin(count, ceil(cgroup_processors(""))));
}
