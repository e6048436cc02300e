/* Two players' answers in the same positions. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"
#include "report/move_metrics.h"

_Static_assert((int)MOVE_METRICS <= (int)MAX_METRICS, "a sample has no room for every metric");

uint64_t shape_of(const struct board *board)
{
    uint64_t hashes[2] = {0};
    for (int mirror = 0; mirror < 2; mirror++)
        for (int seen = 0; seen < 64; seen++) {
            int square = seen ^ (board->turn == BLACK ? 56 : 0) ^ (mirror ? 7 : 0);
            bool own = board->colors[board->turn] >> square & 1;
            hashes[mirror] = hash_mix(hashes[mirror], 2 * board->squares[square] + own);
        }
    return MIN(hashes[0], hashes[1]);
}

static uint64_t hash_moves(uint64_t hash, const struct scored_moves *list)
{
    for (int i = 0; i < list->count; i++)
        hash = hash_mix(hash_string(hash, uci_of(list->moves[i].move).text), list->moves[i].score_cp);
    return hash;
}

static bool read_sample(struct record *record, const struct report_settings *settings,
                        struct compared_item *sample)
{
    struct position position;
    struct scored_moves target = {0};
    struct move_metrics o;
    if (!move_metrics_read(record, settings->target, &position, &o) ||
        (o.has_target && !position_target(record, &position, settings->target, &target)))
        return false;
    sample->key = xformat("position '%s'", position.id);
    sample->cluster = o.place.game;
    sample->setting = shape_of(&position.board);
    sample->form = hash_string(0, fen_of(&position.board).text);
    sample->label = hash_moves(hash_moves(0, &position.teacher), &target);
    for (int m = 0; m < MOVE_METRICS; m++)
        if (!isnan(move_metrics_value(&o, m)))
            sample->shares[m] = (struct sum_count){move_metrics_value(&o, m), 1};
    return true;
}

static const char *const fixed[] = {"teacher_id", "judge_id", NULL};

const struct compare_kind compare_moves = {
    .kind = &moves_kind,
    .things = "positions",
    .clusters = "games",
    .fixed = fixed,
    .other_setting = "has another board, which is not its mirror image",
    .other_label = "has other teacher_moves, or another target",
    .measures = move_metric_defs,
    .measure_count = MOVE_METRICS,
    .needs_both = true,
    .note = "A row covers the positions where both have a value: for most regrets, a legal move.",
    .read = read_sample,
};
