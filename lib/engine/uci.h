/* One chess engine, spoken to in UCI. One thread uses it at a time. After a failed exchange its state is
 * unknown, and all that is left to do is uci_end. */
#pragma once

#include "engine/info.h"
#include "engine/process.h"

struct uci_option { /* as the engine's `option` line has it */
    char *name, *type, *initial;
    long min, max; /* of a spin */
};

struct search_request {
    const char *fen;                /* of a valid, unfinished position: engines do not check */
    long nodes, depth, movetime_ms; /* limits; 0 for none */
    const char *only_move;          /* a legal move, or NULL for all */
    const char *moves;              /* legal ones to play from `fen` first, a space before each; or NULL */
    long clock_ms[2], increment_ms; /* White's and Black's time left; 0 for no clock */

    /* Or NULL: is given NULL as the search begins, then each line before `bestmove`, which it may cut up.
     * The result then has no lines. */
    void (*listen)(void *listener, char *line);
    void *listener;
};

struct search_result {
    char bestmove[16];
    struct info_batch found;
    double seconds; /* from `go` to `bestmove` */
};

struct uci;

/* `timeout` is the seconds allowed for any one exchange, a search included, and any clock's time besides. See
 * process_start on threads. */
struct uci *uci_start(const char *path, double timeout, struct error *err);
void uci_end(struct uci *uci);

const char *uci_name(const struct uci *uci);                                  /* its `id name` */
const struct uci_option *uci_option(const struct uci *uci, const char *name); /* NULL if it has none */

/* Refuses what the `option` lines do not allow, which an engine would drop in silence. */
bool uci_set(struct uci *uci, const char *name, const char *value, struct error *err);

/* Clears the engine first, so that the result does not depend on what it searched before. */
enum io_status uci_search(struct uci *uci, const struct search_request *search, struct search_result *result,
                          struct error *err);
