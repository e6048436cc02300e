/* The text output of compare: a table with a row and a verdict for each metric. */
#include <math.h>
#include <string.h>

#include "compare/compare_kind.h"
#include "render/table.h"

/* Formats a value with its sign. A difference of rates is in percentage points, so the "%" is dropped. NAN
 * stands for an unbounded end of an interval. */
static const char *format_signed(struct page *page, double value, enum unit unit)
{
    if (isnan(value))
        return "any";
    const char *size =
        page_number(page, fabs(value), unit == UNIT_COUNT && fabs(value) < 1 ? UNIT_AMOUNT : unit);
    return page_format(page, "%s%.*s", value > 0 ? "+" : value < 0 ? "-" : "", (int)strcspn(size, "%"), size);
}

/* Formats one run's value, which can be negative if it is a rating. */
static const char *format_value(struct page *page, double value, enum unit unit)
{
    return value < 0 ? format_signed(page, value, unit) : page_number(page, value, unit);
}

static const char *verdict(struct json result)
{
    if (number_at(result, "clusters") < MIN_CLUSTERS)
        return "too few";
    if (json_is_true(json_get(result, "within_noise")))
        return "within noise";
    if (json_present(json_get(result, "better")))
        return json_equals(json_get(result, "better"), "a") ? "A is better" : "B is better";
    return number_at(result, "lower") > 0 ? "B is higher" : "B is lower";
}

static void add_row(struct table *table, struct page *page, const struct metric_def *metric,
                    struct json result)
{
    enum unit unit = metric->unit;
    const char *interval = NULL;
    if (number_at(result, "clusters") >= MIN_CLUSTERS && !metric->no_interval)
        interval = page_format(page, "%s to %s", format_signed(page, number_at(result, "lower"), unit),
                               format_signed(page, number_at(result, "upper"), unit));
    table_add(table, metric->name, NULL);
    table_add(table, page_number_field(page, result, "count", UNIT_COUNT), NULL);
    table_add(table, format_value(page, number_at(result, "a"), unit), NULL);
    table_add(table, format_value(page, number_at(result, "b"), unit), NULL);
    table_add(table, format_signed(page, number_at(result, "difference"), unit), interval);
    table_add(table, metric->no_interval ? "none" : verdict(result), NULL);
}

static void describe_run(struct page *page, const char *letter, struct json run)
{
    static const char *const details[] = {"selection", "context", "mode", "player_id", NULL};
    const char *text = page_format(page, "%s: %s", letter, player_title(page, run));
    for (const char *const *key = details; *key; key++)
        if (json_present(json_get(run, *key)))
            text = page_format(page, "%s, %s", text, page_field(page, run, *key));
    page_note(page, page_format(page, "%s (%s)", text, page_field(page, run, "file")));
}

void show_differences(struct page *page, const struct compare_kind *kind, struct json comparison)
{
    page_heading(page, page_format(page, "Two runs on the same %s %s, in %s %s",
                                   page_number_field(page, comparison, kind->item_noun, UNIT_COUNT),
                                   kind->item_noun,
                                   page_number_field(page, comparison, kind->cluster_noun, UNIT_COUNT),
                                   kind->cluster_noun));
    describe_run(page, "A", json_get(comparison, "a"));
    describe_run(page, "B", json_get(comparison, "b"));
    page_note(page,
              page_format(
                  page, "Ranges are paired %.5g%% intervals; differences of rates are in percentage points.",
                  100 * number_at(comparison, "confidence")));
    if (kind->note)
        page_note(page, kind->note);
    if (number_at(comparison, "train_left_out") > 0)
        page_note(page, page_format(page, "Left out: %s %s of the train split.",
                                    page_number_field(page, comparison, "train_left_out", UNIT_COUNT),
                                    kind->item_noun));
    if (number_at(comparison, "altered_positions") > 0)
        page_note(page, page_format(page, "Positions that B has mirrored or otherwise altered: %s.",
                                    page_number_field(page, comparison, "altered_positions", UNIT_COUNT)));
    str_putc(page->out, '\n');

    const char *const headers[] = {"", kind->item_noun, "A", "B", "B - A", "verdict"};
    struct table table = {.columns = sizeof headers / sizeof *headers};
    for (int i = 0; i < table.columns; i++)
        table_add(&table, headers[i], NULL);
    for (const struct metric_def *m = kind->metrics; m < kind->metrics + kind->metric_count; m++)
        if (json_present(json_get(comparison, m->name)))
            add_row(&table, page, m, json_get(comparison, m->name));
    table_write(&table, page);
}
