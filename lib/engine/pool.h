/* Copies of one engine, one for each worker thread, started when first needed and restarted when they die
 * or stall. Set the options first; then each worker may search while the others do. */
#pragma once

#include "base/digest.h"
#include "base/str.h"
#include "engine/uci.h"

enum search_status {
    SEARCH_OK,
    SEARCH_BAD_POSITION, /* the engine works, but fails on this position each time */
    SEARCH_BAD_ENGINE,
};

struct pool;

/* Starts worker 0's engine, to learn its name and options. Every error names `path`. */
struct pool *pool_open(const char *path, int workers, double timeout, struct error *err);
void pool_close(struct pool *pool);

const char *pool_name(const struct pool *pool); /* the engine's `id name` */

/* These three are for before the first search. */
const struct uci_option *pool_option(const struct pool *pool, const char *name);
bool pool_set(struct pool *pool, const char *name, const char *value, struct error *err);
bool pool_set_number(struct pool *pool, const char *name, long value, struct error *err);

enum search_status pool_search(struct pool *pool, int worker, const struct search_request *search,
                               struct search_result *result, struct error *err);

/* Into the object open in `out`: what shapes the results (name, network, options set, limits), and what
 * does not (path, restarts). */
void pool_emit_identity(const struct pool *pool, const struct search_request *limits, struct str *out);
void pool_emit_usage(const struct pool *pool, struct str *out);

/* Of that identity, and of `reading`, which names the rule by which the caller reads a search's result. */
struct fingerprint pool_fingerprint(const struct pool *pool, const struct search_request *limits,
                                    const char *reading);
