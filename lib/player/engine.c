#include "player/engine.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/emit.h"
#include "base/hash.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "player/queue.h"

enum { USUAL_MOVETIME_MS = 100 };

struct worker {
    struct engine_player *owner;
    pthread_t thread;
    struct request *request; /* what it is thinking about; NULL if nothing, or if that was cancelled */
};

struct engine_player {
    struct player player;
    struct pool *pool;
    struct search limits;
    double random_share;
    uint64_t seed;
    struct worker *workers;
    int worker_count;

    pthread_mutex_t lock; /* guards what follows, and each worker's request */
    pthread_cond_t submitted, answered;
    struct queue waiting, finished;
    bool closing;
};

/* The whole game goes to the engine, which could not see a repetition in a FEN. It is told that both clocks
 * are as its own is. */
static struct search search_for(const struct engine_player *self, const struct request *request,
                                struct fen *fen, struct str *moves)
{
    const struct game *game = request->game;
    struct search search = self->limits;
    *fen = fen_of(game ? &game->start : &request->board);
    for (int i = 0; game && i < game->length; i++)
        str_printf(moves, " %s", uci_of(game->plies[i].move).text);
    search.fen = fen->text, search.moves = moves->data;
    if (request->clock_ms)
        search.clock_ms[WHITE] = search.clock_ms[BLACK] = request->clock_ms;
    return search;
}

/* Called with the lock held. It is let go during the search, when the request may be taken back. */
static void think(struct worker *worker)
{
    static const enum reply_status statuses[] = {
        [SEARCH_OK] = REPLY_OK, [SEARCH_BAD_POSITION] = REPLY_REFUSED, [SEARCH_BAD_ENGINE] = REPLY_FAILED};
    struct engine_player *self = worker->owner;
    struct fen fen;
    struct str moves = {0};
    struct search search = search_for(self, worker->request, &fen, &moves);
    struct search_result result;
    struct error err = {0};

    pthread_mutex_unlock(&self->lock);
    enum search_status status = pool_search(self->pool, worker - self->workers, &search, &result, &err);
    str_free(&moves);
    pthread_mutex_lock(&self->lock);

    if (!worker->request)
        return;
    struct reply *reply = &worker->request->reply;
    reply->status = statuses[status];
    reply->error = err;
    if (status == SEARCH_OK) {
        str_puts(&reply->text, result.bestmove);
        reply->latency_ms = 1000 * result.seconds;
        if ((reply->evaluated = result.found.count > 0))
            reply->eval_cp = result.found.lines[0].score_cp;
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

static bool moves_at_random(const struct engine_player *self, struct request *request)
{
    struct rng rng = {hash_string(self->seed, fen_of(&request->board).text)};
    if (rng_uniform(&rng) >= self->random_share)
        return false;
    struct move_list legal;
    legal_moves(&request->board, &legal);
    str_puts(&request->reply.text, uci_of(legal.moves[rng_below(&rng, legal.count)]).text);
    return true;
}

static void submit(struct player *player, struct request *request)
{
    struct engine_player *self = (struct engine_player *)player;
    struct queue *queue = moves_at_random(self, request) ? &self->finished : &self->waiting;
    pthread_mutex_lock(&self->lock);
    queue_push(queue, request);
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

static bool configure(struct pool *pool, struct engine_settings *s, struct error *err)
{
    for (int i = 0; i < s->options.count; i += 2)
        if (!pool_set(pool, s->options.items[i], s->options.items[i + 1], err))
            return false;
    return !s->elo || weaken(pool, &s->elo, err);
}

/* Stockfish's is the spec that would make it again, and another engine's begins with its own name. */
static char *name_of(const struct pool *pool, const struct engine_settings *s)
{
    struct str items = {0};
    if (s->elo)
        str_printf(&items, ",elo=%ld", s->elo);
    if (s->nodes)
        str_printf(&items, ",nodes=%ld", s->nodes);
    if (s->depth)
        str_printf(&items, ",depth=%ld", s->depth);
    if (s->movetime_ms)
        str_printf(&items, ",movetime=%ld", s->movetime_ms);
    if (s->clock)
        str_printf(&items, ",clock=%g,increment=%g", s->clock, s->increment);
    for (int i = 0; i < s->options.count; i += 2)
        str_printf(&items, ",option.%s=%s", s->options.items[i], s->options.items[i + 1]);
    const char *engine = s->path ? pool_name(pool) : "stockfish";
    char *name = items.length ? xformat("%s:%s", engine, items.data + 1) : xstrdup(engine);
    str_free(&items);
    return name;
}

static struct search limits_of(const struct engine_settings *s)
{
    long clock = lround(1000 * s->clock);
    if (s->nodes || s->depth || s->movetime_ms || clock)
        return (struct search){.nodes = s->nodes,
                               s->depth,
                               s->movetime_ms,
                               .clock_ms = {clock, clock},
                               lround(1000 * s->increment)};
    return s->elo || s->path ? (struct search){.movetime_ms = USUAL_MOVETIME_MS}
                             : (struct search){.nodes = STOCKFISH_NODES};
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

struct player *engine_player_open(const struct stockfish_settings *stockfish, struct engine_settings s,
                                  long seed, int jobs, struct error *err)
{
    static const struct player_ops ops = {submit, collect, cancel, emit_facts, close_player};
    struct engine_player *self = xcalloc(1, sizeof *self);
    *self = (struct engine_player){.player = {&ops, .parallel = jobs, .threaded = true},
                                   .limits = limits_of(&s),
                                   .random_share = s.random_share,
                                   .seed = hash_string(seed, "engine"),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .submitted = PTHREAD_COND_INITIALIZER,
                                   .answered = PTHREAD_COND_INITIALIZER};
    const struct stockfish_settings engine = {s.path ? s.path : stockfish->path, stockfish->timeout};
    self->pool = stockfish_open(&engine, jobs, &self->limits, err);
    if (!self->pool || !configure(self->pool, &s, err) || !start_workers(self, jobs, err)) {
        close_player(&self->player);
        return NULL;
    }
    struct player *player = &self->player;
    char *reading = s.random_share ? xformat("bestmove, or %g at random by seed %ld", s.random_share, seed)
                                   : xstrdup("bestmove");
    player->name = name_of(self->pool, &s);
    player->id = pool_fingerprint(self->pool, &self->limits, reading);
    player->clock_ms = self->limits.clock_ms[WHITE], player->increment_ms = self->limits.increment_ms;
    player->anchor = (struct anchor){.rated = s.elo && !s.random_share, .rating = (double)s.elo};
    free(reading);
    return player;
}

const char *engine_player_name(const struct player *player)
{
    return pool_name(((const struct engine_player *)player)->pool);
}
