#include "site/analysis.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "engine/cache.h"

enum { LINES = 3 };

struct analysis {
    struct pool *pool;
    struct cache *cache;
    long nodes;
    struct fingerprint id;
};

struct analysis *analysis_open(const struct analysis_settings *s, struct error *err)
{
    struct analysis *a = xcalloc(1, sizeof *a);
    const struct search_request limits = {.nodes = a->nodes = s->nodes};
    if ((a->pool = stockfish_open(&s->stockfish, (int)s->jobs, &limits, err)) &&
        pool_set_number(a->pool, "MultiPV", LINES, err) &&
        (!s->cache || (a->cache = cache_open(s->cache, err)))) {
        a->id = pool_fingerprint(a->pool, &limits, "lines-1");
        return a;
    }
    analysis_close(a);
    return NULL;
}

void analysis_close(struct analysis *a)
{
    if (!a)
        return;
    pool_close(a->pool);
    cache_close(a->cache);
    free(a);
}

const char *analysis_name(const struct analysis *a)
{
    return pool_name(a->pool);
}

/* Emits [score, "SAN moves"]. The line stops before its first illegal move, if it has one. */
static void emit_line(const struct board *board, const struct pv_line *line, struct str *out)
{
    struct game game = {0};
    struct str san = {0};
    struct move move;
    char *moves = xformat("%s %s", line->move, line->continuation), *rest = moves;
    game_begin(&game, board);
    while (rest && uci_move_read(&game.board, strsep(&rest, " "), &move, &(struct error){0}))
        game_play(&game, move);
    str_clear(&san);
    game_write_san(&game, 0, &san);
    emit_open(out, NULL, '[');
    emit_long(out, NULL, board->turn == WHITE ? line->score_cp : -line->score_cp);
    emit_string(out, NULL, san.data);
    emit_close(out, ']');
    free(moves);
    str_free(&san);
    game_free(&game);
}

static bool is_json_array(const struct str *lines)
{
    struct json_doc doc = {0};
    bool valid = lines->length && json_parse(&doc, lines->data, lines->length, &(struct error){0}) &&
                 json_type(json_root(&doc)) == JSON_ARRAY;
    json_free(&doc);
    return valid;
}

/* Overwrites `lines` with a position's best lines as JSON. A missing or damaged cache entry is searched
 * again. */
static bool find_lines(struct analysis *a, int worker, const struct board *board, struct str *lines,
                       struct error *err)
{
    struct fen fen = fen_of(board);
    struct cache_key key = {a->id.hex, fen.text, ""};
    struct search_result result;
    str_clear(lines);
    if (a->cache && !cache_get(a->cache, key, lines, err))
        return false;
    if (is_json_array(lines))
        return true;
    if (pool_search(a->pool, worker, &(struct search_request){fen.text, .nodes = a->nodes}, &result, err) !=
        SEARCH_OK)
        return false;
    /* Check the result before it is cached, since a wrong entry would be reused by every later build. */
    if (!uci_move_read(board, result.bestmove, &(struct move){0}, err))
        return fail_in(err, "the engine's best move is not legal");
    str_clear(lines);
    emit_open(lines, NULL, '[');
    for (int i = 0; i < MIN(result.found.count, LINES); i++)
        emit_line(board, &result.found.lines[i], lines);
    emit_close(lines, ']');
    return !a->cache || cache_put(a->cache, key, lines->data, err);
}

bool analysis_annotate(struct analysis *a, int worker, const struct game *game, struct str *out,
                       struct error *err)
{
    struct board board = game->start;
    struct str lines = {0};
    bool ok = true;
    emit_open(out, NULL, '[');
    for (int ply = 0; ok && ply <= game->length; ply++) {
        bool over = board_ending(&board);
        if ((ok = over || find_lines(a, worker, &board, &lines, err)))
            emit_raw(out, NULL, over ? "[]" : lines.data);
        if (ply < game->length)
            make_move(&board, game->plies[ply].move);
    }
    emit_close(out, ']');
    str_free(&lines);
    return ok;
}
