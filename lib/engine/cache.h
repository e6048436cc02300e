/* Finished searches, in a SQLite file that threads and processes may share. Every error names the file. */
#pragma once

#include "base/str.h"

enum { CACHE_VERSION = 1 };

struct cache_key {
    const char *teacher_id; /* stands for the engine and its settings */
    const char *fen;
    const char *move; /* the one move searched, or "" for all */
};

struct cache;

struct cache *cache_open(const char *path, struct error *err); /* creates it if need be */
void cache_close(struct cache *cache);

/* Replaces `moves` with what is stored; that is empty if nothing is. */
bool cache_get(struct cache *cache, struct cache_key key, struct str *moves, struct error *err);
bool cache_put(struct cache *cache, struct cache_key key, const char *moves, struct error *err);
