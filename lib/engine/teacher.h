/* The teacher: Stockfish's best moves and their scores. What it says of a position depends on the engine,
 * `nodes` and `multipv` alone, and never on the worker, the cache or what it was asked before. */
#pragma once

#include "chess/position.h"
#include "engine/stockfish.h"

struct teacher_settings {
    struct stockfish_settings stockfish;
    long nodes, multipv, jobs;
    const char *cache; /* NULL for none */
};

struct teacher_settings teacher_defaults(void);

// clang-format off
#define OPT_TEACHER(s) \
    OPT_LONG("nodes", &(s)->nodes, 1, OPTION_HUGE, "nodes of each search"), \
    OPT_LONG("multipv", &(s)->multipv, 1, MAX_MOVES, "how many best moves to find"), \
    OPT_JOBS(&(s)->jobs, "engines to run at once"), \
    OPT_OUTPUT("cache", &(s)->cache, "keep searches in this SQLite file, which processes may share"), \
    OPT_STOCKFISH(&(s)->stockfish)
// clang-format on

struct teacher;

struct teacher *teacher_open(const struct teacher_settings *settings, struct error *err);
void teacher_close(struct teacher *teacher);

const char *teacher_id(const struct teacher *teacher);

/* For a journal: a JSON object of all that shapes the results. */
const char *teacher_identity(const struct teacher *teacher);

/* The best moves of an unfinished position, at least one; or, given a legal move `only`, just that one.
 * Each `worker` < jobs may call it while the others do. */
enum search_status teacher_search(struct teacher *teacher, int worker, const struct board *board,
                                  const struct move *only, struct scored_moves *moves, struct error *err);

/* Into an open object: `teacher_moves` and `teacher_id` for a record; `engine` for a manifest. */
void teacher_emit_label(const struct teacher *teacher, const struct scored_moves *moves, struct str *out);
void teacher_emit_facts(const struct teacher *teacher, struct str *facts);
