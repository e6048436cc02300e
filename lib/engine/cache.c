#include "engine/cache.h"

#include <pthread.h>
#include <sqlite3.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/version_check.h"

enum { APPLICATION_ID = 0x43685069 /* "ChPi" */, LOCK_TIMEOUT_SECONDS = 60 };

struct cache {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *get, *put;
    pthread_mutex_t lock;
};

/* Retries while the database is busy. SQLite's own busy timeout does not cover two processes that switch a
 * new file to WAL mode at the same time. */
static bool execute(struct cache *cache, const char *sql)
{
    double deadline = clock_seconds() + LOCK_TIMEOUT_SECONDS;
    int code;
    while ((code = sqlite3_exec(cache->db, sql, NULL, NULL, NULL)) == SQLITE_BUSY &&
           clock_seconds() < deadline)
        sqlite3_sleep(5);
    return code == SQLITE_OK;
}

static bool prepare(struct cache *cache, const char *sql, sqlite3_stmt **statement)
{
    return sqlite3_prepare_v2(cache->db, sql, -1, statement, NULL) == SQLITE_OK;
}

/* Sets `err` from SQLite's last error. SQLite does not say why a file could not be created or synced, so the
 * message suggests the likely causes. */
static bool fail_sqlite(const struct cache *cache, struct error *err)
{
    int code = sqlite3_errcode(cache->db);
    return fail(err, "%s: %s%s", cache->path, sqlite3_errmsg(cache->db),
                code == SQLITE_IOERR || code == SQLITE_CANTOPEN
                    ? "; check that its folder is writable and its disk is not full"
                    : "");
}

static bool create_table(struct cache *cache, struct error *err)
{
    char *sql = xformat("PRAGMA application_id = %d; PRAGMA user_version = %d;"
                        "CREATE TABLE searches (teacher_id TEXT, fen TEXT, move TEXT, moves TEXT NOT NULL,"
                        " PRIMARY KEY (teacher_id, fen, move)) WITHOUT ROWID",
                        APPLICATION_ID, CACHE_VERSION);
    bool ok = execute(cache, sql) || fail_sqlite(cache, err);
    free(sql);
    return ok;
}

/* Creates the table in an empty database. Any other database must have our application id and version. */
static bool create_or_check_schema(struct cache *cache, struct error *err)
{
    sqlite3_stmt *query = NULL;
    bool ok = (prepare(cache,
                       "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                       " FROM pragma_application_id, pragma_user_version",
                       &query) &&
               sqlite3_step(query) == SQLITE_ROW) ||
              fail_sqlite(cache, err);
    int application_id = sqlite3_column_int(query, 0), version = sqlite3_column_int(query, 1);
    int tables = sqlite3_column_int(query, 2);
    sqlite3_finalize(query);
    if (!ok)
        return false;
    if (!application_id && !tables)
        return create_table(cache, err);
    if (application_id != APPLICATION_ID)
        return fail(err, "%s: not a chesspipe cache", cache->path);
    return version_check("cache version", version, CACHE_VERSION, err) || fail_in(err, "%s", cache->path);
}

static bool open_database(struct cache *cache, struct error *err)
{
    if (sqlite3_open(cache->path, &cache->db) != SQLITE_OK ||
        sqlite3_busy_timeout(cache->db, LOCK_TIMEOUT_SECONDS * 1000) != SQLITE_OK ||
        !execute(cache, "BEGIN IMMEDIATE"))
        return fail_sqlite(cache, err);
    if (!create_or_check_schema(cache, err))
        return false;
    return (execute(cache, "COMMIT") &&
            execute(cache, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL") &&
            prepare(cache, "SELECT moves FROM searches WHERE teacher_id = ? AND fen = ? AND move = ?",
                    &cache->get) &&
            prepare(cache, "INSERT OR REPLACE INTO searches VALUES (?, ?, ?, ?)", &cache->put)) ||
           fail_sqlite(cache, err);
}

struct cache *cache_open(const char *path, struct error *err)
{
    struct cache *cache = xcalloc(1, sizeof *cache);
    cache->path = xstrdup(path);
    pthread_mutex_init(&cache->lock, NULL);
    if (open_database(cache, err))
        return cache;
    cache_close(cache);
    return NULL;
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    sqlite3_finalize(cache->get);
    sqlite3_finalize(cache->put);
    sqlite3_close(cache->db);
    free(cache->path);
    free(cache);
}

static int run_with_key(sqlite3_stmt *statement, struct cache_key key)
{
    sqlite3_bind_text(statement, 1, key.teacher_id, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, key.fen, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 3, key.move, -1, SQLITE_STATIC);
    return sqlite3_step(statement);
}

bool cache_get(struct cache *cache, struct cache_key key, struct str *moves, struct error *err)
{
    str_clear(moves);
    pthread_mutex_lock(&cache->lock);
    int code = run_with_key(cache->get, key);
    if (code == SQLITE_ROW) {
        const unsigned char *text = sqlite3_column_text(cache->get, 0);
        str_append(moves, text, sqlite3_column_bytes(cache->get, 0));
    }
    bool ok = code == SQLITE_ROW || code == SQLITE_DONE || fail_sqlite(cache, err);
    sqlite3_reset(cache->get);
    pthread_mutex_unlock(&cache->lock);
    return ok;
}

bool cache_put(struct cache *cache, struct cache_key key, const char *moves, struct error *err)
{
    pthread_mutex_lock(&cache->lock);
    sqlite3_bind_text(cache->put, 4, moves, -1, SQLITE_STATIC);
    bool ok = run_with_key(cache->put, key) == SQLITE_DONE || fail_sqlite(cache, err);
    sqlite3_reset(cache->put);
    pthread_mutex_unlock(&cache->lock);
    return ok;
}
