/* A pool of engine processes, one for each worker thread. Set the options first; the workers may then search
 * concurrently. Every engine but the first starts when its worker first needs it.
 *
 * An engine that exits, times out or writes a 64 KiB line is killed and restarted. After three failures in a
 * row, the pool searches the start position to learn whether the position or the engine is at fault. */
#pragma once

#include "base/digest.h"
#include "base/str.h"
#include "engine/uci.h"

enum search_status {
    SEARCH_OK,
    SEARCH_BAD_POSITION, /* the position is invalid, or a working engine keeps failing on it */
    SEARCH_BAD_ENGINE,   /* fatal, even under --skip-bad */
};

struct pool;

/* Starts worker 0's engine, to learn its name and options. `timeout` is as for uci_start. Every error names
 * `path`. */
struct pool *pool_open(const char *path, int workers, double timeout, struct error *err);
void pool_close(struct pool *pool);

const char *pool_name(const struct pool *pool); /* the engine's `id name` */

/* Look up or set a UCI option, as uci_option and uci_set do. A setting applies to every engine of the pool.
 * Call these three functions only before the first search. */
const struct uci_option *pool_option(const struct pool *pool, const char *name);
bool pool_set(struct pool *pool, const char *name, const char *value, struct error *err);
bool pool_set_number(struct pool *pool, const char *name, long value, struct error *err);

/* Searches on the engine of `worker`, with retries. Only one thread at a time may use each worker number. */
enum search_status pool_search(struct pool *pool, int worker, const struct search_request *search,
                               struct search_result *result, struct error *err);

/* Emits everything that affects the results into an open JSON object: the engine's name, its network, the
 * options that were set, and the search limits. */
void pool_emit_identity(const struct pool *pool, const struct search_request *limits, struct str *out);

/* Emits the engine's path and the number of restarts, which do not affect the results. */
void pool_emit_usage(const struct pool *pool, struct str *out);

/* A hash of the pool's identity and of `result_rule`, a versioned name for how the caller interprets a
 * search. Two builds of an engine with the same name and network have the same fingerprint. */
struct fingerprint pool_fingerprint(const struct pool *pool, const struct search_request *limits,
                                    const char *result_rule);
