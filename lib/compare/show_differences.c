/* The table of compare. */
#include <math.h>
#include <string.h>

#include "compare/compare_kind.h"
#include "render/table.h"

/* A difference of rates is in percentage points. */
static const char *signed_number(struct page *page, double value, enum unit unit)
{
    if (isnan(value))
        return "any";
    const char *size =
        page_number(page, fabs(value), unit == UNIT_COUNT && fabs(value) < 1 ? UNIT_AMOUNT : unit);
    return page_format(page, "%s%.*s", value > 0 ? "+" : value < 0 ? "-" : "", (int)strcspn(size, "%"), size);
}

static const char *level(struct page *page, double value, enum unit unit)
{
    return value < 0 ? signed_number(page, value, unit) : page_number(page, value, unit);
}

static const char *verdict(struct json contrast)
{
    if (number_at(contrast, "clusters") < MIN_CLUSTERS)
        return "too few";
    if (json_is_true(json_get(contrast, "within_noise")))
        return "within noise";
    if (json_present(json_get(contrast, "better")))
        return json_equals(json_get(contrast, "better"), "a") ? "A is better" : "B is better";
    return number_at(contrast, "lower") > 0 ? "B is higher" : "B is lower";
}

static void add_row(struct table *table, struct page *page, const struct metric_def *measure,
                    struct json contrast)
{
    enum unit unit = measure->unit;
    const char *interval = NULL;
    if (number_at(contrast, "clusters") >= MIN_CLUSTERS && !measure->no_interval)
        interval = page_format(page, "%s to %s", signed_number(page, number_at(contrast, "lower"), unit),
                               signed_number(page, number_at(contrast, "upper"), unit));
    table_add(table, measure->name, NULL);
    table_add(table, page_figure(page, contrast, "count", UNIT_COUNT), NULL);
    table_add(table, level(page, number_at(contrast, "a"), unit), NULL);
    table_add(table, level(page, number_at(contrast, "b"), unit), NULL);
    table_add(table, signed_number(page, number_at(contrast, "difference"), unit), interval);
    table_add(table, measure->no_interval ? "none" : verdict(contrast), NULL);
}

static void name_run(struct page *page, const char *letter, struct json run)
{
    static const char *const details[] = {"selection", "context", "mode", "player_id", NULL};
    const char *text = page_format(page, "%s: %s", letter, player_title(page, run));
    for (const char *const *key = details; *key; key++)
        if (json_present(json_get(run, *key)))
            text = page_format(page, "%s, %s", text, page_field(page, run, *key));
    page_note(page, page_format(page, "%s (%s)", text, page_field(page, run, "file")));
}

void show_differences(struct page *page, const struct compare_kind *trial, struct json comparison)
{
    page_heading(page,
                 page_format(page, "Two runs on the same %s %s, in %s %s",
                             page_figure(page, comparison, trial->things, UNIT_COUNT), trial->things,
                             page_figure(page, comparison, trial->clusters, UNIT_COUNT), trial->clusters));
    name_run(page, "A", json_get(comparison, "a"));
    name_run(page, "B", json_get(comparison, "b"));
    page_note(page,
              page_format(page, "Ranges are paired %.5g%% intervals; rates differ by percentage points.",
                          100 * number_at(comparison, "confidence")));
    if (trial->note)
        page_note(page, trial->note);
    if (number_at(comparison, "train_left_out") > 0)
        page_note(page,
                  page_format(page, "Left out: %s %s of the train split.",
                              page_figure(page, comparison, "train_left_out", UNIT_COUNT), trial->things));
    if (number_at(comparison, "altered_positions") > 0)
        page_note(page, page_format(page, "Positions that B has mirrored or otherwise altered: %s.",
                                    page_figure(page, comparison, "altered_positions", UNIT_COUNT)));
    str_putc(page->out, '\n');

    const char *const headers[] = {"", trial->things, "A", "B", "B - A", "verdict"};
    struct table table = {.columns = sizeof headers / sizeof *headers};
    for (int i = 0; i < table.columns; i++)
        table_add(&table, headers[i], NULL);
    for (const struct metric_def *m = trial->measures; m < trial->measures + trial->measure_count; m++)
        if (json_present(json_get(comparison, m->name)))
            add_row(&table, page, m, json_get(comparison, m->name));
    table_write(&table, page);
}
