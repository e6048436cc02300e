#include "engine/pool.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"

enum { MAX_ATTEMPTS = 3 };

struct setting {
    char *name, *value;
};

struct pool {
    char *path, *name, *network;
    double timeout;
    struct setting *settings;
    int setting_count, workers;
    struct uci **engines; /* indexed by worker; NULL until started, and after a failure */
    atomic_long restarts;
};

/* Each engine needs three file descriptors, and the default soft limit is only 1,024. */
static void raise_descriptor_limit(int workers)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MIN(limit.rlim_max, limit.rlim_cur + 3 * (rlim_t)workers);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct pool *pool_open(const char *path, int workers, double timeout, struct error *err)
{
    raise_descriptor_limit(workers);
    struct uci *first = uci_start(path, timeout, err);
    if (!first) {
        error_prefix(err, "%s", path);
        return NULL;
    }
    const struct uci_option *network = uci_option(first, "EvalFile");
    struct pool *pool = xcalloc(1, sizeof *pool);
    pool->path = xstrdup(path);
    pool->name = xstrdup(uci_name(first));
    pool->network = network ? xstrdup(network->default_value) : NULL;
    pool->timeout = timeout;
    pool->workers = workers;
    pool->engines = xcalloc(workers, sizeof *pool->engines);
    pool->engines[0] = first;
    return pool;
}

void pool_close(struct pool *pool)
{
    if (!pool)
        return;
    for (int i = 0; i < pool->workers; i++)
        uci_end(pool->engines[i]);
    for (int i = 0; i < pool->setting_count; i++) {
        free(pool->settings[i].name);
        free(pool->settings[i].value);
    }
    free(pool->settings);
    free(pool->engines);
    free(pool->network);
    free(pool->name);
    free(pool->path);
    free(pool);
}

const char *pool_name(const struct pool *pool)
{
    return pool->name;
}

const struct uci_option *pool_option(const struct pool *pool, const char *name)
{
    return uci_option(pool->engines[0], name);
}

bool pool_set(struct pool *pool, const char *name, const char *value, struct error *err)
{
    if (!uci_set(pool->engines[0], name, value, err))
        return fail_in(err, "%s (%s)", pool->path, pool->name);
    name = pool_option(pool, name)->name;
    for (struct setting *s = pool->settings; s < pool->settings + pool->setting_count; s++)
        if (!strcmp(s->name, name)) {
            free(s->value);
            s->value = xstrdup(value);
            return true;
        }
    pool->settings = xrealloc(pool->settings, pool->setting_count + 1, sizeof *pool->settings);
    pool->settings[pool->setting_count++] = (struct setting){xstrdup(name), xstrdup(value)};
    return true;
}

bool pool_set_number(struct pool *pool, const char *name, long value, struct error *err)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    return pool_set(pool, name, text, err);
}

/* Starts another engine with the pool's options. Fails if the file has been replaced by another engine. */
static bool start_engine(const struct pool *pool, struct uci **engine, struct error *err)
{
    if (!(*engine = uci_start(pool->path, pool->timeout, err)))
        return false;
    if (strcmp(uci_name(*engine), pool->name) != 0)
        return fail(err, "the engine's name changed from %s to %s during the run", pool->name,
                    uci_name(*engine));
    for (int i = 0; i < pool->setting_count; i++)
        if (!uci_set(*engine, pool->settings[i].name, pool->settings[i].value, err))
            return false;
    return true;
}

/* Kills an engine that fails, so that the next attempt starts a new process. */
static bool try_search(struct pool *pool, int worker, const struct search_request *search,
                       struct search_result *result, struct error *err)
{
    struct uci **engine = &pool->engines[worker];
    if ((*engine || start_engine(pool, engine, err)) && uci_search(*engine, search, result, err) == IO_OK)
        return true;
    uci_end(*engine);
    *engine = NULL;
    return fail_in(err, "%s", pool->path);
}

enum search_status pool_search(struct pool *pool, int worker, const struct search_request *search,
                               struct search_result *result, struct error *err)
{
    struct error cause = {0};
    for (int tries = 1; !try_search(pool, worker, search, result, &cause); tries++) {
        pool->restarts++;
        if (tries < MAX_ATTEMPTS) {
            note("%s; restarting it", cause.message);
            continue;
        }
        struct search_request probe = *search;
        probe.fen = START_FEN;
        probe.only_move = probe.moves = NULL;
        bool works = try_search(pool, worker, &probe, result, &(struct error){0});
        error_set(err, "%s, %d times in a row%s", cause.message, tries, works ? " on this position" : "");
        return works ? SEARCH_BAD_POSITION : SEARCH_BAD_ENGINE;
    }
    return SEARCH_OK;
}

void pool_emit_identity(const struct pool *pool, const struct search_request *limits, struct str *out)
{
    emit_string(out, "name", pool->name);
    emit_string(out, "network", pool->network);
    for (int i = 0; i < pool->setting_count; i++)
        emit_string(out, pool->settings[i].name, pool->settings[i].value);
    if (limits->nodes)
        emit_long(out, "nodes", limits->nodes);
    if (limits->depth)
        emit_long(out, "depth", limits->depth);
    if (limits->movetime_ms)
        emit_long(out, "movetime_ms", limits->movetime_ms);
    if (limits->clock_ms[WHITE]) {
        emit_long(out, "clock_ms", limits->clock_ms[WHITE]);
        emit_long(out, "increment_ms", limits->increment_ms);
    }
}

struct fingerprint pool_fingerprint(const struct pool *pool, const struct search_request *limits,
                                    const char *result_rule)
{
    struct str description = {0};
    emit_string(&description, "reading", result_rule);
    pool_emit_identity(pool, limits, &description);
    struct fingerprint id = fingerprint_of(description.data);
    str_free(&description);
    return id;
}

void pool_emit_usage(const struct pool *pool, struct str *out)
{
    emit_string(out, "path", pool->path);
    emit_long(out, "restarts", pool->restarts);
}
