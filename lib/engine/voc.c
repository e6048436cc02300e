#include "engine/voc.h"

#include <math.h>

#include "base/memory.h"

/* Part of every voc_id. A change to how the measures are read from the searches must change it. */
#define VOC_RULE "voc-1"

enum {
    SHALLOW_DEPTH = 8
}; /* a search up to this deep fits in 1 MB of hash, which is the quickest to clear */

bool voc_open(struct voc_engine *meter, const struct stockfish_settings *settings, int jobs, long depth,
              struct error *err)
{
    meter->limits = (struct search_request){.depth = depth};
    struct pool *pool = meter->pool = stockfish_open(settings, jobs, &meter->limits, err);
    if (!pool || !pool_set(pool, "UCI_ShowWDL", "true", err) || !pool_set_number(pool, "MultiPV", 2, err))
        return false;
    if (depth <= SHALLOW_DEPTH && pool_option(pool, "Hash") && !pool_set_number(pool, "Hash", 1, err))
        return false;
    meter->id = pool_fingerprint(pool, &meter->limits, VOC_RULE);
    return true;
}

/* One position under study. After a failure, `status` says so and nothing more is searched. */
struct study {
    const struct voc_engine *meter;
    int worker;
    const struct board *board;
    enum search_status status;
    struct error *err;

    struct valued_move {
        struct move move;
        double value;
    } known[4]; /* the best two, the shallow choice and the move played */
    int count;
};

static bool read_line(const struct study *study, const struct info_line *line, const struct move *only,
                      struct valued_move *found)
{
    /* Chances come in thousandths; rounding sheds the error of their floats. */
    found->value = round(1e6 * (line->wdl[0] + line->wdl[1] / 2.0)) / 1e6;
    if (!uci_move_read(study->board, line->move, &found->move, study->err))
        return false;
    if (only && !same_move(found->move, *only))
        return fail(study->err, "%s, when asked to search only %s", line->move, uci_of(*only).text);
    return line->wdl[0] || line->wdl[1] || line->wdl[2] || fail(study->err, "%s has no wdl", line->move);
}

/* Fills `found` with at most `most` of the best moves, and returns their number. */
static int search(struct study *study, long depth, const struct move *only, struct valued_move *found,
                  int most)
{
    struct fen fen = fen_of(study->board);
    struct move_text move = only ? uci_of(*only) : (struct move_text){""};
    struct search_request request = {fen.text, .depth = depth, .only_move = only ? move.text : NULL};
    struct search_result result;
    if (study->status != SEARCH_OK)
        return 0;
    study->status = pool_search(study->meter->pool, study->worker, &request, &result, study->err);
    if (study->status != SEARCH_OK)
        return 0;
    int count = MIN(result.found.count, most);
    bool usable = count || fail(study->err, "no move with an exact score");
    for (int i = 0; usable && i < count; i++)
        usable = read_line(study, &result.found.lines[i], only, &found[i]);
    if (usable)
        return count;
    error_prefix(study->err, "the engine's answer is of no use");
    study->status = SEARCH_BAD_ENGINE;
    return 0;
}

static double value_of(struct study *study, struct move move)
{
    for (int i = 0; i < study->count; i++)
        if (same_move(study->known[i].move, move))
            return study->known[i].value;
    struct valued_move *alone = &study->known[study->count];
    study->count += search(study, study->meter->limits.depth, &move, alone, 1);
    return alone->value;
}

enum search_status voc_measure(const struct voc_engine *meter, int worker, const struct board *board,
                               struct move played, struct voc *voc, struct error *err)
{
    struct study study = {meter, worker, board, SEARCH_OK, .err = err};
    struct valued_move shallow = {0};
    study.count = search(&study, meter->limits.depth, NULL, study.known, 2);
    search(&study, 1, NULL, &shallow, 1);
    struct valued_move best = study.known[0];
    voc->deep = best.move;
    voc->shallow = shallow.move;
    voc->top_two_gap = study.count == 2 ? best.value - study.known[1].value : NAN;
    voc->voc = fmax(0, best.value - value_of(&study, shallow.move));
    voc->move_quality = is_null_move(played) ? NAN : fmin(0, value_of(&study, played) - best.value);
    return study.status;
}
