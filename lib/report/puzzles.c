/* The kind `puzzles`: records of puzzle-solve, which show how many positions and whole puzzles a player
 * solves in one mode. A record is one position of a puzzle, and each puzzle is a cluster. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "report/puzzle_metrics.h"

enum { MAX_THEMES = 256, THEME_SIZE = 64 };
enum { BAND_WIDTH = 400, BANDS = 9 }; /* bands of puzzle ratings; the last has no upper end */
enum { ANY = -1 };

struct entry {
    struct puzzle_metrics metrics;
    uint64_t themes[MAX_THEMES / 64]; /* a bit set, indexed like the group's `themes` */
};

struct group {
    struct entry *entries;
    size_t count, capacity;
    uint64_t puzzles_hash; /* a sum of hashes, so that input order does not matter */
    char themes[MAX_THEMES][THEME_SIZE];
    int theme_count;
};

static bool accepts(const struct record *record)
{
    return record_get(record, "mode_id").doc && record_get(record, "correct").doc;
}

/* Sets the entry's theme bits, and adds any new theme to the group. A failure leaves the group's themes
 * unchanged. */
static bool mark_themes(struct group *group, struct json themes, struct entry *entry, struct error *err)
{
    int count = group->theme_count;
    for (struct json theme = json_first(themes); theme.doc; theme = json_next(theme)) {
        char name[THEME_SIZE];
        if (!json_chars(theme, name, sizeof name))
            return fail(err, "a theme is not a string of under %d bytes", THEME_SIZE);
        int i = 0;
        while (i < count && strcmp(group->themes[i], name) != 0)
            i++;
        if (i == MAX_THEMES)
            return fail(err, "more than %d themes", MAX_THEMES);
        if (i == count)
            memcpy(group->themes[count++], name, sizeof name);
        entry->themes[i / 64] |= BIT(i % 64);
    }
    group->theme_count = count;
    return true;
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    (void)settings;
    struct group *group = state;
    struct puzzle_position puzzle;
    struct entry entry = {0};
    /* A puzzle that was sampled for certain themes counts under those themes only. */
    struct json test_themes = record_get(record, "test_themes");
    if (!puzzle_metrics_read(record, &puzzle, &entry.metrics) ||
        !mark_themes(group, json_type(test_themes) == JSON_ARRAY ? test_themes : puzzle.themes, &entry,
                     &record->bad))
        return false;
    RESERVE(group->entries, group->capacity, group->count + 1);
    group->entries[group->count++] = entry;
    group->puzzles_hash += hash_string(hash_string(puzzle.index, fen_of(&puzzle.position.board).text),
                                       uci_of(puzzle.solution).text);
    return true;
}

/* Selects the positions with one theme, those in one rating band, or all of them. */
struct part {
    int theme, band; /* or ANY */
};

static bool in_part(const struct entry *entry, struct part part)
{
    double rating = entry->metrics.rating;
    return (part.theme == ANY || entry->themes[part.theme / 64] & BIT(part.theme % 64)) &&
           (part.band == ANY || (!isnan(rating) && (int)fmin(rating / BAND_WIDTH, BANDS - 1) == part.band));
}

struct metric_sums {
    struct cluster_sums player[PUZZLE_METRICS], random[PUZZLE_METRICS];
    long repeated, legal, cut_off; /* counts of positions */
};

/* Adds one puzzle, whose entries are sorted by index. The puzzle counts towards PUZZLE_ACCURACY only if all
 * its positions are present. */
static void add_puzzle(struct metric_sums *sums, const struct entry *entry, const struct entry *end,
                       struct part part)
{
    double solved = 1, chance = 1;
    int distinct = 0, length = 1;
    for (int last = -1; entry < end; entry++) {
        const struct puzzle_metrics *s = &entry->metrics;
        if (!in_part(entry, part))
            continue;
        for (int m = 0; m < PUZZLE_METRICS; m++)
            if (m != PUZZLE_ACCURACY) {
                cluster_sums_add(&sums->player[m], puzzle_metrics_value(s, m));
                cluster_sums_add(&sums->random[m], puzzle_metrics_chance(s, m));
            }
        solved *= puzzle_metrics_value(s, PUZZLE_ACCURACY),
            chance *= puzzle_metrics_chance(s, PUZZLE_ACCURACY);
        sums->legal += s->legal, sums->cut_off += s->cut_off;
        sums->repeated += s->index == last, distinct += s->index != last;
        last = s->index, length = MAX(length, s->length);
    }
    if (distinct == length) {
        cluster_sums_add(&sums->player[PUZZLE_ACCURACY], solved);
        cluster_sums_add(&sums->random[PUZZLE_ACCURACY], chance);
    }
    for (int m = 0; m < PUZZLE_METRICS; m++)
        cluster_sums_end_cluster(&sums->player[m]);
}

/* The entries must be sorted by puzzle. */
static struct metric_sums sum_part(const struct group *group, struct part part)
{
    struct metric_sums sums = {0};
    const struct entry *end = group->entries + group->count;
    for (const struct entry *first = group->entries, *next = first; first < end; first = next) {
        while (next < end && next->metrics.puzzle_key == first->metrics.puzzle_key)
            next++;
        add_puzzle(&sums, first, next, part);
    }
    return sums;
}

static void emit_metrics(const struct metric_sums *sums, struct str *out)
{
    const struct cluster_sums *positions = &sums->player[POSITION_ACCURACY],
                              *whole = &sums->player[PUZZLE_ACCURACY];
    emit_long(out, "positions", (long)positions->count);
    emit_long(out, "puzzles", (long)whole->count);
    emit_long(out, "partial_puzzles", (long)(positions->clusters - whole->count));
    emit_long(out, "repeated_positions", sums->repeated);
    emit_long(out, "correct_positions", (long)positions->sum);
    emit_long(out, "solved_puzzles", (long)whole->sum);
    emit_long(out, "sane_positions", sums->legal);
    emit_long(out, "cut_off_positions", sums->cut_off);
    emit_long(out, "replies", (long)sums->player[MEAN_REPLIES].sum);
    for (int m = 0; m < PUZZLE_METRICS; m++)
        emit_double(out, puzzle_metric_defs[m].name, cluster_sums_average(&sums->player[m]));
    emit_open(out, "intervals", '{');
    for (int m = 0; m < PUZZLE_METRICS; m++)
        emit_interval(out, puzzle_metric_defs[m].name,
                      puzzle_metric_defs[m].summary == RATE ? cluster_sums_rate(&sums->player[m])
                                                            : cluster_sums_mean(&sums->player[m]));
    emit_close(out, '}');
    emit_open(out, "random_mover", '{');
    for (int m = 0; m < PUZZLE_METRICS; m++)
        emit_double(out, puzzle_metric_defs[m].name, cluster_sums_average(&sums->random[m]));
    emit_close(out, '}');
}

static void emit_part(const struct group *group, const char *name, struct part part, struct str *out)
{
    struct metric_sums sums = sum_part(group, part);
    if (sums.player[POSITION_ACCURACY].count == 0)
        return;
    emit_open(out, name, '{');
    emit_metrics(&sums, out);
    emit_close(out, '}');
}

static int by_name(const void *left, const void *right, void *state)
{
    const struct group *group = state;
    return strcmp(group->themes[*(const int *)left], group->themes[*(const int *)right]);
}

static void emit_parts(struct group *group, struct str *out)
{
    int order[MAX_THEMES];
    for (int i = 0; i < group->theme_count; i++)
        order[i] = i;
    qsort_r(order, group->theme_count, sizeof *order, by_name, group);
    emit_open(out, "by_theme", '{');
    for (int i = 0; i < group->theme_count; i++)
        emit_part(group, group->themes[order[i]], (struct part){order[i], ANY}, out);
    emit_close(out, '}');
    emit_open(out, "by_rating", '{');
    for (int band = 0, lowest = 0; band < BANDS; band++, lowest += BAND_WIDTH) {
        char *name =
            band < BANDS - 1 ? xformat("%d-%d", lowest, lowest + BAND_WIDTH - 1) : xformat("%d+", lowest);
        emit_part(group, name, (struct part){ANY, band}, out);
        free(name);
    }
    emit_close(out, '}');
}

/* Orders entries by puzzle and then by index. An entry begins with its struct puzzle_metrics. */
static int by_puzzle(const void *left, const void *right)
{
    const struct puzzle_metrics *a = left, *b = right;
    return a->puzzle_key == b->puzzle_key ? a->index - b->index : a->puzzle_key > b->puzzle_key ? 1 : -1;
}

static void emit(void *state, struct str *out)
{
    struct group *group = state;
    qsort(group->entries, group->count, sizeof *group->entries, by_puzzle);
    char puzzles_id[16];
    snprintf(puzzles_id, sizeof puzzles_id, "%012" PRIx64, group->puzzles_hash >> 16);
    emit_string(out, "puzzles_id", puzzles_id);
    emit_bool(out, "constrained", group->entries->metrics.constrained);
    struct metric_sums sums = sum_part(group, (struct part){ANY, ANY});
    emit_metrics(&sums, out);
    emit_parts(group, out);
}

static void release(void *state)
{
    free(((struct group *)state)->entries);
}

static const char *const identity[] = {
    "player",       "player_id",   "prompt_id", "selection",       "prompted",      "mode",
    "max_attempts", "temperature", "mode_id",   "puzzle_judge_id", "perturbations", NULL};

const struct record_kind puzzles_kind = {
    .name = "puzzles",
    .identity = identity,
    .accepts = accepts,
    .size = sizeof(struct group),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_puzzles,
};
