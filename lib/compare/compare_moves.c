/* Compares two players' moves in the same positions. Moves pair by position_id; each game is a cluster. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"
#include "report/move_metrics.h"

_Static_assert((int)MOVE_METRICS <= (int)MAX_METRICS, "an item has no room for every metric");

uint64_t mirror_invariant_hash(const struct board *board)
{
    uint64_t hashes[2] = {0};
    for (int mirror = 0; mirror < 2; mirror++)
        for (int seen = 0; seen < 64; seen++) {
            /* XOR with 56 flips the ranks, and XOR with 7 flips the files. */
            int square = seen ^ (board->turn == BLACK ? 56 : 0) ^ (mirror ? 7 : 0);
            bool own = board->colors[board->turn] >> square & 1;
            hashes[mirror] = hash_mix(hashes[mirror], 2 * board->squares[square] + own);
        }
    return MIN(hashes[0], hashes[1]);
}

static uint64_t hash_moves(uint64_t hash, const struct scored_moves *list)
{
    for (int i = 0; i < list->count; i++)
        hash = hash_mix(hash_string(hash, uci_of(list->moves[i].move).text), (long)list->moves[i].score_cp);
    return hash;
}

static bool read_item(struct record *record, const struct report_settings *settings,
                      struct compared_item *item)
{
    struct position position;
    struct scored_moves target = {0};
    struct move_metrics answer;
    if (!move_metrics_read(record, settings->target, &position, &answer) ||
        (answer.has_target && !position_target(record, &position, settings->target, &target)))
        return false;
    item->key = xformat("position '%s'", position.id);
    item->cluster = answer.key.game;
    item->setup_hash = mirror_invariant_hash(&position.board);
    item->fen_hash = hash_string(0, fen_of(&position.board).text);
    item->label_hash = hash_moves(hash_moves(0, &position.teacher), &target);
    for (int m = 0; m < MOVE_METRICS; m++)
        if (!isnan(move_metrics_value(&answer, m)))
            item->sums[m] = (struct sum_count){move_metrics_value(&answer, m), 1};
    return true;
}

static const char *const must_match[] = {"teacher_id", "judge_id", NULL};

const struct compare_kind compare_moves = {
    .record_kind = &moves_kind,
    .item_noun = "positions",
    .cluster_noun = "games",
    .must_match = must_match,
    .setup_mismatch = "has a different board, which is not a mirror image",
    .label_mismatch = "has different teacher_moves, or a different target",
    .metrics = move_metric_defs,
    .metric_count = MOVE_METRICS,
    .needs_both = true,
    .note = "A row covers the positions where both runs have a value. Most regrets need a legal move.",
    .read = read_item,
};
