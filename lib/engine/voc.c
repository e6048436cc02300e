#include "engine/voc.h"

#include <math.h>

#include "base/memory.h"

/* Hashed into every voc_id. Change this version whenever the measures are computed differently. */
#define VOC_RULE "voc-1"

/* A search up to this depth fits in 1 MB of hash, and a smaller hash is faster to clear. */
enum { SHALLOW_DEPTH = 8 };

bool voc_open(struct voc_engine *engine, const struct stockfish_settings *settings, int jobs, long depth,
              struct error *err)
{
    engine->limits = (struct search_request){.depth = depth};
    struct pool *pool = engine->pool = stockfish_open(settings, jobs, &engine->limits, err);
    if (!pool || !pool_set(pool, "UCI_ShowWDL", "true", err) || !pool_set_number(pool, "MultiPV", 2, err))
        return false;
    if (depth <= SHALLOW_DEPTH && pool_option(pool, "Hash") && !pool_set_number(pool, "Hash", 1, err))
        return false;
    engine->id = pool_fingerprint(pool, &engine->limits, VOC_RULE);
    return true;
}

/* The searches of one position. After a failure, `status` holds the error and later searches do nothing. */
struct measurement {
    const struct voc_engine *engine;
    int worker;
    const struct board *board;
    enum search_status status;
    struct error *err;

    struct valued_move {
        struct move move;
        double value;
    } known[4]; /* values at the full depth: the best two moves, the depth-1 move and the move played */
    int count;
};

static bool read_pv(const struct measurement *measurement, const struct pv_line *line,
                    const struct move *only, struct valued_move *found)
{
    /* The engine gives WDL in thousandths. Rounding removes the error from storing them as floats. */
    found->value = round(1e6 * (line->wdl[0] + line->wdl[1] / 2.0)) / 1e6;
    if (!uci_move_read(measurement->board, line->move, &found->move, measurement->err))
        return false;
    if (only && !same_move(found->move, *only))
        return fail(measurement->err, "%s, when asked to search only %s", line->move, uci_of(*only).text);
    return line->wdl[0] || line->wdl[1] || line->wdl[2] ||
           fail(measurement->err, "%s has no wdl", line->move);
}

/* Stores up to `max_count` best moves in `found`, and returns their number, or 0 on failure. */
static int run_search(struct measurement *measurement, long depth, const struct move *only,
                      struct valued_move *found, int max_count)
{
    struct fen fen = fen_of(measurement->board);
    struct move_text move = only ? uci_of(*only) : (struct move_text){""};
    struct search_request request = {fen.text, .depth = depth, .only_move = only ? move.text : NULL};
    struct search_result result;
    if (measurement->status != SEARCH_OK)
        return 0;
    measurement->status =
        pool_search(measurement->engine->pool, measurement->worker, &request, &result, measurement->err);
    if (measurement->status != SEARCH_OK)
        return 0;
    int count = MIN(result.found.count, max_count);
    bool usable = count || fail(measurement->err, "no move with an exact score");
    for (int i = 0; usable && i < count; i++)
        usable = read_pv(measurement, &result.found.lines[i], only, &found[i]);
    if (usable)
        return count;
    error_prefix(measurement->err, "the engine's answer is unusable");
    measurement->status = SEARCH_BAD_ENGINE;
    return 0;
}

/* The move's value at the full depth. A move whose value is not yet known is searched alone. */
static double move_value(struct measurement *measurement, struct move move)
{
    for (int i = 0; i < measurement->count; i++)
        if (same_move(measurement->known[i].move, move))
            return measurement->known[i].value;
    struct valued_move *slot = &measurement->known[measurement->count];
    measurement->count += run_search(measurement, measurement->engine->limits.depth, &move, slot, 1);
    return slot->value;
}

enum search_status voc_measure(const struct voc_engine *engine, int worker, const struct board *board,
                               struct move played, struct voc *voc, struct error *err)
{
    struct measurement measurement = {engine, worker, board, SEARCH_OK, .err = err};
    struct valued_move shallow = {0};
    measurement.count = run_search(&measurement, engine->limits.depth, NULL, measurement.known, 2);
    run_search(&measurement, 1, NULL, &shallow, 1);
    struct valued_move best = measurement.known[0];
    voc->deep = best.move;
    voc->shallow = shallow.move;
    voc->top_two_gap = measurement.count == 2 ? best.value - measurement.known[1].value : NAN;
    voc->voc = fmax(0, best.value - move_value(&measurement, shallow.move));
    voc->move_quality = is_null_move(played) ? NAN : fmin(0, move_value(&measurement, played) - best.value);
    return measurement.status;
}
