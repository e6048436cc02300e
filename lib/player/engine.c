#include "player/engine.h"

#include <pthread.h>
#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "player/queue.h"

enum { WEAKENED_MOVETIME_MS = 100 };

struct worker {
    struct engine_player *owner;
    pthread_t thread;
    struct request *request; /* what it is thinking about; NULL if nothing, or if that was cancelled */
};

struct engine_player {
    struct player player;
    struct pool *pool;
    struct search limits;
    struct worker *workers;
    int worker_count;

    pthread_mutex_t lock; /* guards what follows, and each worker's request */
    pthread_cond_t submitted, answered;
    struct queue waiting, finished;
    bool closing;
};

/* Called with the lock held. It is let go during the search, when the request may be taken back. */
static void think(struct worker *worker)
{
    static const enum reply_status statuses[] = {
        [SEARCH_OK] = REPLY_OK, [SEARCH_BAD_POSITION] = REPLY_REFUSED, [SEARCH_BAD_ENGINE] = REPLY_FAILED};
    struct engine_player *self = worker->owner;
    struct fen fen = fen_of(&worker->request->board);
    struct search search = self->limits;
    search.fen = fen.text;
    struct search_result result;
    struct error err = {0};

    pthread_mutex_unlock(&self->lock);
    enum search_status status = pool_search(self->pool, worker - self->workers, &search, &result, &err);
    pthread_mutex_lock(&self->lock);

    if (!worker->request)
        return;
    struct reply *reply = &worker->request->reply;
    reply->status = statuses[status];
    reply->error = err;
    if (status == SEARCH_OK) {
        str_puts(&reply->text, result.bestmove);
        reply->latency_ms = 1000 * result.seconds;
    }
    queue_push(&self->finished, worker->request);
    worker->request = NULL;
    pthread_cond_signal(&self->answered);
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct engine_player *self = worker->owner;
    pthread_mutex_lock(&self->lock);
    while (!self->closing)
        if ((worker->request = queue_pop(&self->waiting)))
            think(worker);
        else
            pthread_cond_wait(&self->submitted, &self->lock);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void submit(struct player *player, struct request *request)
{
    struct engine_player *self = (struct engine_player *)player;
    pthread_mutex_lock(&self->lock);
    queue_push(&self->waiting, request);
    pthread_cond_signal(&self->submitted);
    pthread_mutex_unlock(&self->lock);
}

static bool has_work(const struct engine_player *self)
{
    for (int i = 0; i < self->worker_count; i++)
        if (self->workers[i].request)
            return true;
    return self->waiting.count;
}

static struct request *collect(struct player *player)
{
    struct engine_player *self = (struct engine_player *)player;
    pthread_mutex_lock(&self->lock);
    while (!self->finished.count && has_work(self))
        pthread_cond_wait(&self->answered, &self->lock);
    struct request *request = queue_pop(&self->finished);
    pthread_mutex_unlock(&self->lock);
    return request;
}

static void cancel(struct player *player, struct request *request)
{
    struct engine_player *self = (struct engine_player *)player;
    pthread_mutex_lock(&self->lock);
    queue_remove(&self->waiting, request);
    queue_remove(&self->finished, request);
    for (int i = 0; i < self->worker_count; i++)
        if (self->workers[i].request == request)
            self->workers[i].request = NULL;
    pthread_mutex_unlock(&self->lock);
}

static void emit_facts(struct player *player, struct str *facts)
{
    struct engine_player *self = (struct engine_player *)player;
    emit_open(facts, "engine", '{');
    pool_emit_identity(self->pool, &self->limits, facts);
    pool_emit_usage(self->pool, facts);
    emit_close(facts, '}');
}

static void close_player(struct player *player)
{
    struct engine_player *self = (struct engine_player *)player;
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->submitted);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->worker_count; i++)
        pthread_join(self->workers[i].thread, NULL);
    pool_close(self->pool);
    free(self->workers);
    free(self);
}

/* Resolves ELO_MIN. */
static bool weaken(struct pool *pool, long *elo, struct error *err)
{
    const struct uci_option *range = pool_option(pool, "UCI_Elo");
    if (range && *elo == ELO_MIN)
        *elo = range->min;
    return pool_set_number(pool, "UCI_Elo", *elo, err) && pool_set(pool, "UCI_LimitStrength", "true", err);
}

/* The spec that would make this player again. */
static char *name_of(struct engine_strength strength)
{
    struct str items = {0};
    if (strength.elo)
        str_printf(&items, ",elo=%ld", strength.elo);
    if (strength.nodes)
        str_printf(&items, ",nodes=%ld", strength.nodes);
    if (strength.movetime_ms)
        str_printf(&items, ",movetime=%ld", strength.movetime_ms);
    char *name = items.length ? xformat("stockfish:%s", items.data + 1) : xstrdup("stockfish");
    str_free(&items);
    return name;
}

static bool start_workers(struct engine_player *self, int jobs, struct error *err)
{
    self->workers = xcalloc(jobs, sizeof *self->workers);
    for (; self->worker_count < jobs; self->worker_count++) {
        struct worker *worker = &self->workers[self->worker_count];
        worker->owner = self;
        int code = pthread_create(&worker->thread, NULL, serve, worker);
        if (code)
            return fail(err, "cannot start thread %d: %s", self->worker_count + 1, strerror(code));
    }
    return true;
}

struct player *engine_player_open(const struct stockfish_settings *stockfish, struct engine_strength strength,
                                  int jobs, struct error *err)
{
    static const struct player_ops ops = {submit, collect, cancel, emit_facts, close_player};
    struct engine_player *self = xcalloc(1, sizeof *self);
    *self = (struct engine_player){.player = {&ops, .parallel = jobs},
                                   .limits = {.nodes = strength.nodes, .movetime_ms = strength.movetime_ms},
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .submitted = PTHREAD_COND_INITIALIZER,
                                   .answered = PTHREAD_COND_INITIALIZER};
    if (!strength.nodes && !strength.movetime_ms)
        self->limits = strength.elo ? (struct search){.movetime_ms = WEAKENED_MOVETIME_MS}
                                    : (struct search){.nodes = STOCKFISH_NODES};
    self->pool = stockfish_open(stockfish, jobs, &self->limits, err);
    if (!self->pool || (strength.elo && !weaken(self->pool, &strength.elo, err)) ||
        !start_workers(self, jobs, err)) {
        close_player(&self->player);
        return NULL;
    }
    self->player.name = name_of(strength);
    self->player.id = pool_fingerprint(self->pool, &self->limits, "bestmove");
    return &self->player;
}
