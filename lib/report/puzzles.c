/* The records of puzzle-solve: how many positions and puzzles a player solves in one mode. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "report/puzzle_metrics.h"

enum { MAX_THEMES = 256, THEME_SIZE = 64, BAND_WIDTH = 400, BANDS = 9, ANY = -1 };

struct entry {
    struct puzzle_metrics solving;
    uint64_t themes[MAX_THEMES / 64]; /* a bit for each of the group's */
};

struct group {
    struct entry *entries;
    size_t count, capacity;
    uint64_t puzzles_hash; /* a sum, so that order does not count */
    char themes[MAX_THEMES][THEME_SIZE];
    int theme_count;
};

static bool claims(const struct record *record)
{
    return record_get(record, "mode_id").doc && record_get(record, "correct").doc;
}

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
    struct puzzle_position task;
    struct entry entry = {0};
    struct json drawn_for = record_get(record, "test_themes");
    if (!puzzle_metrics_read(record, &task, &entry.solving) ||
        !mark_themes(group, json_type(drawn_for) == JSON_ARRAY ? drawn_for : task.themes, &entry,
                     &record->bad))
        return false;
    RESERVE(group->entries, group->capacity, group->count + 1);
    group->entries[group->count++] = entry;
    group->puzzles_hash +=
        hash_string(hash_string(task.index, fen_of(&task.position.board).text), uci_of(task.solution).text);
    return true;
}

/* A part of a group. */
struct part {
    int theme, band; /* or ANY */
};

static bool in_part(const struct entry *entry, struct part part)
{
    double rating = entry->solving.rating;
    return (part.theme == ANY || entry->themes[part.theme / 64] & BIT(part.theme % 64)) &&
           (part.band == ANY || (!isnan(rating) && (int)fmin(rating / BAND_WIDTH, BANDS - 1) == part.band));
}

struct figures {
    struct cluster_sums player[PUZZLE_METRICS], random[PUZZLE_METRICS];
    long repeated, legal, cut_off;
};

/* The entries are one puzzle's, by index. */
static void observe_puzzle(struct figures *f, const struct entry *entry, const struct entry *end,
                           struct part part)
{
    double solved = 1, chance = 1;
    int distinct = 0, length = 1;
    for (int last = -1; entry < end; entry++) {
        const struct puzzle_metrics *s = &entry->solving;
        if (!in_part(entry, part))
            continue;
        for (int m = 0; m < PUZZLE_METRICS; m++)
            if (m != PUZZLE_ACCURACY) {
                cluster_sums_add(&f->player[m], puzzle_metrics_value(s, m));
                cluster_sums_add(&f->random[m], puzzle_metrics_chance(s, m));
            }
        solved *= puzzle_metrics_value(s, PUZZLE_ACCURACY),
            chance *= puzzle_metrics_chance(s, PUZZLE_ACCURACY);
        f->legal += s->legal, f->cut_off += s->cut_off;
        f->repeated += s->index == last, distinct += s->index != last;
        last = s->index, length = MAX(length, s->length);
    }
    if (distinct == length) {
        cluster_sums_add(&f->player[PUZZLE_ACCURACY], solved);
        cluster_sums_add(&f->random[PUZZLE_ACCURACY], chance);
    }
    for (int m = 0; m < PUZZLE_METRICS; m++)
        cluster_sums_end_cluster(&f->player[m]);
}

static struct figures figures_of(const struct group *group, struct part part)
{
    struct figures f = {0};
    const struct entry *end = group->entries + group->count;
    for (const struct entry *first = group->entries, *next = first; first < end; first = next) {
        while (next < end && next->solving.puzzle == first->solving.puzzle)
            next++;
        observe_puzzle(&f, first, next, part);
    }
    return f;
}

static void emit_figures(const struct figures *f, struct str *out)
{
    const struct cluster_sums *positions = &f->player[POSITION_ACCURACY],
                              *whole = &f->player[PUZZLE_ACCURACY];
    emit_long(out, "positions", (long)positions->count);
    emit_long(out, "puzzles", (long)whole->count);
    emit_long(out, "partial_puzzles", (long)(positions->clusters - whole->count));
    emit_long(out, "repeated_positions", f->repeated);
    emit_long(out, "correct_positions", (long)positions->sum);
    emit_long(out, "solved_puzzles", (long)whole->sum);
    emit_long(out, "sane_positions", f->legal);
    emit_long(out, "cut_off_positions", f->cut_off);
    emit_long(out, "replies", (long)f->player[MEAN_REPLIES].sum);
    for (int m = 0; m < PUZZLE_METRICS; m++)
        emit_double(out, puzzle_metric_defs[m].name, cluster_sums_average(&f->player[m]));
    emit_open(out, "intervals", '{');
    for (int m = 0; m < PUZZLE_METRICS; m++)
        emit_interval(out, puzzle_metric_defs[m].name,
                      puzzle_metric_defs[m].summary == RATE ? cluster_sums_rate(&f->player[m])
                                                            : cluster_sums_mean(&f->player[m]));
    emit_close(out, '}');
    emit_open(out, "random_mover", '{');
    for (int m = 0; m < PUZZLE_METRICS; m++)
        emit_double(out, puzzle_metric_defs[m].name, cluster_sums_average(&f->random[m]));
    emit_close(out, '}');
}

static void emit_part(const struct group *group, const char *name, struct part part, struct str *out)
{
    struct figures f = figures_of(group, part);
    if (f.player[POSITION_ACCURACY].count == 0)
        return;
    emit_open(out, name, '{');
    emit_figures(&f, out);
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
    for (int band = 0, least = 0; band < BANDS; band++, least += BAND_WIDTH) {
        char *name =
            band < BANDS - 1 ? xformat("%d-%d", least, least + BAND_WIDTH - 1) : xformat("%d+", least);
        emit_part(group, name, (struct part){ANY, band}, out);
        free(name);
    }
    emit_close(out, '}');
}

static int by_puzzle(const void *left, const void *right)
{
    const struct puzzle_metrics *a = left, *b = right;
    return a->puzzle == b->puzzle ? a->index - b->index : a->puzzle > b->puzzle ? 1 : -1;
}

static void emit(void *state, struct str *out)
{
    struct group *group = state;
    qsort(group->entries, group->count, sizeof *group->entries, by_puzzle);
    char puzzles_id[16];
    snprintf(puzzles_id, sizeof puzzles_id, "%012" PRIx64, group->puzzles_hash >> 16);
    emit_string(out, "puzzles_id", puzzles_id);
    emit_bool(out, "constrained", group->entries->solving.constrained);
    struct figures f = figures_of(group, (struct part){ANY, ANY});
    emit_figures(&f, out);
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
    .claims = claims,
    .size = sizeof(struct group),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_puzzles,
};
