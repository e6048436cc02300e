/* Compares two runs of puzzle-solve on the same puzzles: two players, two modes, or plain and perturbed
 * puzzles. Positions pair by puzzle_id and index, and each puzzle is a cluster. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"
#include "report/puzzle_metrics.h"

static bool read_item(struct record *record, const struct report_settings *settings,
                      struct compared_item *item)
{
    (void)settings;
    struct puzzle_position puzzle;
    struct puzzle_metrics metrics;
    if (!puzzle_metrics_read(record, &puzzle, &metrics))
        return false;
    char *title = puzzle_title(&puzzle);
    item->key = xformat("%s at index %ld", title, puzzle.index);
    free(title);
    item->cluster = metrics.puzzle_key;
    item->cluster_size = puzzle.length;
    item->setup_hash = mirror_invariant_hash(&puzzle.position.board);
    item->fen_hash = hash_string(0, fen_of(&puzzle.position.board).text);
    item->label_hash = hash_string(0, uci_of(puzzle.solution).text);
    for (int m = 0; m < PUZZLE_METRICS; m++)
        if (!isnan(puzzle_metrics_value(&metrics, m)))
            item->sums[m] = (struct sum_count){puzzle_metrics_value(&metrics, m), 1};
    return true;
}

/* Moves each puzzle's PUZZLE_ACCURACY to its first item, as the product over its positions. A puzzle that
 * lacks a position does not count. */
static void finish_clusters(struct compared_item *items, size_t count)
{
    for (struct compared_item *first = items, *next = first, *end = items + count; first < end;
         first = next) {
        double solved = 1;
        long length = 0;
        for (; next < end && next->cluster == first->cluster; next++) {
            solved *= next->sums[PUZZLE_ACCURACY].sum;
            length = MAX(length, next->cluster_size);
            next->sums[PUZZLE_ACCURACY] = (struct sum_count){0};
        }
        if (next - first == length)
            first->sums[PUZZLE_ACCURACY] = (struct sum_count){solved, 1};
    }
}

static const char *const must_match[] = {"puzzle_judge_id", NULL};

const struct compare_kind compare_puzzles = {
    .record_kind = &puzzles_kind,
    .item_noun = "positions",
    .cluster_noun = "puzzles",
    .must_match = must_match,
    .setup_mismatch = "has a different board, which is not a mirror image",
    .label_mismatch = "has a different solution",
    .metrics = puzzle_metric_defs,
    .metric_count = PUZZLE_METRICS,
    .note = "Puzzle accuracy counts whole puzzles. First-move accuracy counts first positions.",
    .read = read_item,
    .finish_clusters = finish_clusters,
};
