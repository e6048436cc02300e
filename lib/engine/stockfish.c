#include "engine/stockfish.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* Searches PATH and then /usr/games, where Debian installs Stockfish. The caller frees the result. */
static char *find_executable(const char *name, struct error *err)
{
    if (strchr(name, '/'))
        return xstrdup(name);
    const char *path = getenv("PATH");
    char *folders = xformat("%s:/usr/games", path ? path : ""), *rest = folders, *file = NULL;
    for (char *folder; !file && (folder = strtok_r(rest, ":", &rest));) {
        file = xformat("%s/%s", folder, name);
        if (access(file, X_OK) != 0 || folder_exists(file))
            free(file), file = NULL;
    }
    free(folders);
    if (!file)
        error_set(err,
                  "found no %s on PATH or in /usr/games; install it (apt install stockfish), "
                  "or name a file, as in --stockfish ./FILE or uci:./FILE",
                  name);
    return file;
}

/* Sets an option if the engine has it, and clamps the value to the option's range. */
static bool set_if_supported(struct pool *pool, const char *name, long value, struct error *err)
{
    const struct uci_option *option = pool_option(pool, name);
    if (option && !strcmp(option->type, "spin"))
        value = MAX(option->min, MIN(value, option->max));
    return !option || pool_set_number(pool, name, value, err);
}

struct pool *stockfish_open(const struct stockfish_settings *settings, int jobs,
                            const struct search_request *limits, struct error *err)
{
    double timeout = settings->timeout;
    if (timeout <= 0)
        timeout = 30 + (double)limits->nodes / 10000 + (double)limits->movetime_ms / 1000;
    char *path = find_executable(settings->path ? settings->path : "stockfish", err);
    struct pool *pool = path ? pool_open(path, jobs, timeout, err) : NULL;
    free(path);
    if (pool && set_if_supported(pool, "Threads", 1, err) && set_if_supported(pool, "Hash", 64, err))
        return pool;
    pool_close(pool);
    return NULL;
}
