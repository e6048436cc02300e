/* Two runs of puzzle-solve on the same puzzles: two players, two modes, or the puzzles perturbed. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"
#include "report/puzzle_metrics.h"

static bool read_sample(struct record *record, const struct report_settings *settings,
                        struct compared_item *sample)
{
    (void)settings;
    struct puzzle_position task;
    struct puzzle_metrics solving;
    if (!puzzle_metrics_read(record, &task, &solving))
        return false;
    char *title = puzzle_title(&task);
    sample->key = xformat("%s at index %ld", title, task.index);
    free(title);
    sample->cluster = solving.puzzle;
    sample->cluster_size = task.length;
    sample->setting = shape_of(&task.position.board);
    sample->form = hash_string(0, fen_of(&task.position.board).text);
    sample->label = hash_string(0, uci_of(task.solution).text);
    for (int m = 0; m < PUZZLE_METRICS; m++)
        if (!isnan(puzzle_metrics_value(&solving, m)))
            sample->shares[m] = (struct sum_count){puzzle_metrics_value(&solving, m), 1};
    return true;
}

/* A whole puzzle counts once, at its first sample, and a partial one not at all. */
static void gather(struct compared_item *samples, size_t count)
{
    for (struct compared_item *first = samples, *next = first, *end = samples + count; first < end;
         first = next) {
        double solved = 1;
        long length = 0;
        for (; next < end && next->cluster == first->cluster; next++) {
            solved *= next->shares[PUZZLE_ACCURACY].sum;
            length = MAX(length, next->cluster_size);
            next->shares[PUZZLE_ACCURACY] = (struct sum_count){0};
        }
        if (next - first == length)
            first->shares[PUZZLE_ACCURACY] = (struct sum_count){solved, 1};
    }
}

static const char *const fixed[] = {"puzzle_judge_id", NULL};

const struct compare_kind compare_puzzles = {
    .kind = &puzzles_kind,
    .things = "positions",
    .clusters = "puzzles",
    .fixed = fixed,
    .other_setting = "has another board, which is not its mirror image",
    .other_label = "has another solution",
    .measures = puzzle_metric_defs,
    .measure_count = PUZZLE_METRICS,
    .note = "Puzzle accuracy counts whole puzzles, and first-move accuracy first positions.",
    .read = read_sample,
    .gather = gather,
};
