#include "base/parallel_map.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "base/cgroup.h"
#include "base/memory.h"

struct line {
    const struct parallel_map *plan;
    pthread_mutex_t reading; /* held across a read, which may block; guards `read` and `exhausted` */
    pthread_mutex_t lock;    /* guards the rest */
    pthread_cond_t freed;
    long read, written;
    bool exhausted, stopped;
    bool *finished; /* by slot */
};

struct worker {
    struct line *line;
    int number;
    pthread_t thread;
};

/* Fills the next slot and returns it, or -1 when there is no more to do. */
static int claim(struct line *line)
{
    const struct parallel_map *plan = line->plan;
    pthread_mutex_lock(&line->reading);
    pthread_mutex_lock(&line->lock);
    while (!line->stopped && line->read - line->written == plan->slots)
        pthread_cond_wait(&line->freed, &line->lock);
    bool stopped = line->stopped;
    pthread_mutex_unlock(&line->lock);

    int slot = (int)(line->read % plan->slots);
    line->exhausted = line->exhausted || stopped || !plan->read(plan->context, slot);
    if (line->exhausted)
        slot = -1;
    else
        line->read++;
    pthread_mutex_unlock(&line->reading);
    return slot;
}

/* Whoever finishes the oldest slot writes it, and every finished one after it. */
static void deliver(struct line *line, int slot)
{
    const struct parallel_map *plan = line->plan;
    pthread_mutex_lock(&line->lock);
    line->finished[slot] = true;
    while (!line->stopped && line->finished[slot = (int)(line->written % plan->slots)]) {
        line->finished[slot] = false; /* which keeps other threads out of this loop meanwhile */
        pthread_mutex_unlock(&line->lock);
        bool go_on = plan->write(plan->context, slot);
        pthread_mutex_lock(&line->lock);
        line->stopped = !go_on;
        line->written++;
        pthread_cond_broadcast(&line->freed);
    }
    pthread_mutex_unlock(&line->lock);
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    const struct parallel_map *plan = worker->line->plan;
    for (int slot; (slot = claim(worker->line)) >= 0;) {
        plan->work(plan->context, slot, worker->number);
        deliver(worker->line, slot);
    }
    return NULL;
}

void parallel_map_run(const struct parallel_map *plan)
{
    struct line line = {plan, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                        .finished = xcalloc(plan->slots, sizeof(bool))};
    struct worker *workers = xcalloc(plan->jobs, sizeof *workers);
    for (int i = 0; i < plan->jobs; i++) {
        workers[i] = (struct worker){.line = &line, .number = i};
        int code = i ? pthread_create(&workers[i].thread, NULL, serve, &workers[i]) : 0;
        if (code)
            die("cannot start thread %d: %s", i + 1, strerror(code));
    }
    serve(&workers[0]);
    for (int i = 1; i < plan->jobs; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    free(line.finished);
}

int processor_count(void)
{
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)fmax(1, fmin(count, ceil(cgroup_processors(""))));
}
