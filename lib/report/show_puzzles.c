/* The section of a page that sets puzzle solvers side by side, a mode at a time. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "render/chart.h"
#include "render/table.h"
#include "report/show.h"

static const struct table_metric metrics[] = {
    {"puzzles solved", "puzzle_accuracy", UNIT_PERCENT, "Puzzles solved"},
    {"positions correct", "position_accuracy", UNIT_PERCENT, "Positions correct"},
    {"first moves correct", "first_move_accuracy", UNIT_PERCENT, NULL},
    {"sanity", "sanity", UNIT_PERCENT, "Positions with a legal move"},
    {"replies a position", "mean_replies", UNIT_AMOUNT, NULL},
    {0},
};

/* Players that met the same puzzles in the same mode, before the same judge. */
struct field {
    struct page *page;
    const struct json *players;
    int count;
};

/* A player's figures for a theme or a band, named by its key in the first player's `breakdown`; or with no
 * breakdown, all of them. */
static struct json figures(struct field field, int player, const char *breakdown, struct json part)
{
    struct str name = {0};
    struct json found = field.players[player];
    if (breakdown && json_string(part, &name))
        found = json_get(json_get(found, breakdown), name.data ? name.data : "");
    str_free(&name);
    return found;
}

static struct table begin_table(struct field field)
{
    struct table table = {.columns = field.count + 2};
    table_add(&table, "", NULL);
    for (int i = 0; i < field.count; i++) {
        struct json player = field.players[i];
        const char *aside = page_field(field.page, player, "player_id");
        if (number_at(player, "temperature") > 0)
            aside = page_format(field.page, "%s T=%g", aside, number_at(player, "temperature"));
        table_add(&table, player_title(field.page, player), aside);
    }
    table_add(&table, "random", "expected");
    return table;
}

static void add_row(struct table *table, struct field field, const char *label,
                    const struct table_metric *metric, const char *breakdown, struct json part)
{
    table_add(table, label, NULL);
    for (int i = 0; i < field.count; i++) {
        struct estimate e = estimate_at(figures(field, i, breakdown, part), metric->key);
        table_add(table, page_number(field.page, e.value, metric->unit),
                  page_range(field.page, e.lower, e.upper, metric->unit));
    }
    struct json random = json_get(figures(field, 0, breakdown, part), "random_mover");
    table_add(table, page_figure(field.page, random, metric->key, metric->unit), NULL);
}

static void add_breakdown(struct table *table, struct field field, const struct table_metric *metric,
                          const char *breakdown, const char *noun)
{
    struct page *page = field.page;
    struct json parts = json_get(field.players[0], breakdown);
    const char *counted = metric == metrics ? "puzzles" : "positions";
    if (json_count(parts))
        table_section(table, page_format(page, "By %s: %s (number of %s)", noun, metric->label, counted));
    for (struct json part = json_first(parts); part.doc; part = json_next(part)) {
        const char *size = page_figure(page, json_value_of(part), counted, UNIT_COUNT);
        add_row(table, field, page_format(page, "%s (%s)", page_value(page, part), size), metric, breakdown,
                part);
    }
}

static void add_breakdowns(struct table *table, struct field field, const struct table_metric *metric)
{
    add_breakdown(table, field, metric, "by_theme", "theme");
    add_breakdown(table, field, metric, "by_rating", "rating");
}

static void add_totals(struct table *table, struct field field)
{
    for (const struct table_metric *metric = metrics; metric->label; metric++)
        add_row(table, field, metric->label, metric, NULL, (struct json){0});
}

static void show_chart(struct field field, const struct table_metric *metric)
{
    struct page *page = field.page;
    struct bar *bars = xcalloc(field.count, sizeof *bars);
    for (int i = 0; i < field.count; i++) {
        struct estimate e = estimate_at(field.players[i], metric->key);
        bars[i] = bar_for(page, player_title(page, field.players[i]), e, metric->unit);
    }
    chart_against_chance(page, metric, number_at(json_get(field.players[0], "random_mover"), metric->key),
                         bars, field.count);
    free(bars);
}

static void show_notes(struct field field)
{
    struct page *page = field.page;
    struct json first = field.players[0];
    bool tells =
        json_equals(json_get(first, "mode"), "cheating") || json_equals(json_get(first, "mode"), "modulo");
    page_note(page,
              page_format(page, "Ranges are 95%% intervals. Puzzles: %s. Judge: %s.",
                          page_field(page, first, "puzzles_id"), page_field(page, first, "puzzle_judge_id")));
    for (const struct json *player = field.players; player < field.players + field.count; player++) {
        if (tells && !json_is_true(json_get(*player, "prompted")))
            page_note(page, page_format(
                                page, "%s reads no prompt of this mode, so it had no hint or feedback text.",
                                player_title(page, *player)));
        if (number_at(*player, "cut_off_positions") > 0)
            page_warning(
                page,
                page_format(
                    page, "%s: answers were truncated or filtered in %s, which are unsolved but not illegal.",
                    player_title(page, *player),
                    page_count(page, number_at(*player, "cut_off_positions"), "position")));
        if (json_is_true(json_get(*player, "constrained")))
            page_note(page, page_format(page, "%s picks among the legal moves, so it has no sanity.",
                                        player_title(page, *player)));
    }
    if (number_at(first, "partial_puzzles") > 0)
        page_warning(page,
                     page_format(page, "puzzles that lack a position, and count only by their positions: %s.",
                                 page_figure(page, first, "partial_puzzles", UNIT_COUNT)));
    if (number_at(first, "repeated_positions") > 0)
        page_warning(page,
                     page_format(page, "positions that repeat an earlier one's puzzle_id and index: %s.",
                                 page_figure(page, first, "repeated_positions", UNIT_COUNT)));
}

static void show_heading(struct field field)
{
    struct page *page = field.page;
    struct json first = field.players[0];
    const char *title = page_format(page, "Puzzles in %s mode", page_field(page, first, "mode"));
    if (number_at(first, "max_attempts") > 1)
        title = page_format(page, "%s, up to %s replies", title, page_field(page, first, "max_attempts"));
    if (json_present(json_get(first, "perturbations")))
        title = page_format(page, "%s, perturbed %s", title, page_field(page, first, "perturbations"));
    page_heading(page, page_format(page, "%s: %s, %s", title,
                                   page_count(page, number_at(first, "positions"), "position"),
                                   page_count(page, number_at(first, "puzzles"), "whole puzzle")));
    show_notes(field);
}

/* The totals come where the eye starts: at the top of a web page, and at the foot of a terminal. */
static void show_field(struct page *page, const struct json *players, int count)
{
    struct field field = {page, players, count};
    bool has_parts =
        json_count(json_get(*players, "by_theme")) || json_count(json_get(*players, "by_rating"));
    show_heading(field);
    struct table table = begin_table(field);
    if (page->html) {
        page_box(page, "charts");
        for (const struct table_metric *metric = metrics; metric->label; metric++)
            if (metric->chart_title)
                show_chart(field, metric);
        page_end_box(page);
    } else if (has_parts) {
        add_breakdowns(&table, field, &metrics[0]);
        add_breakdowns(&table, field, &metrics[1]);
        table_section(&table, "All");
    }
    add_totals(&table, field);
    table_write(&table, page);
    for (const struct table_metric *metric = metrics; page->html && has_parts && metric->label; metric++) {
        page_fold(page, page_format(page, "By theme and rating: %s", metric->label));
        table = begin_table(field);
        add_breakdowns(&table, field, metric);
        table_write(&table, page);
        page_end_fold(page);
    }
}

void show_puzzles(struct page *page, const struct json *summaries, int count)
{
    static const char *const shared[] = {"puzzles_id", "puzzle_judge_id", "mode", "max_attempts", NULL};
    show_alike(page, summaries, count, shared, show_field);
}
