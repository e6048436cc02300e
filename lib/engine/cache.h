/* A cache of finished engine searches, in a SQLite file that threads and processes may share. A process waits
 * up to 60 seconds for another's lock. Every error names the file. */
#pragma once

#include "base/str.h"

enum { CACHE_VERSION = 1 };

struct cache_key {
    const char *teacher_id; /* the fingerprint of the engine and its settings */
    const char *fen;        /* all six fields, since the move counters can change a score */
    const char *move;       /* the only move searched, or "" for a search of all moves */
};

struct cache;

/* Opens or creates the cache. Another program's database, or a cache of a newer version, is refused and left
 * unchanged. */
struct cache *cache_open(const char *path, struct error *err);
void cache_close(struct cache *cache);

/* Overwrites `moves` with the stored text. A cache miss leaves `moves` empty, and is not an error. */
bool cache_get(struct cache *cache, struct cache_key key, struct str *moves, struct error *err);
bool cache_put(struct cache *cache, struct cache_key key, const char *moves, struct error *err);
