/* The page section for the kind `stops`: stopping rules ranked by regret, beside the oracle. */
#include <math.h>

#include "base/memory.h"
#include "render/table.h"
#include "report/show.h"

enum { PLOTTED_RULES = 4 }; /* the chart's two other colours go to the oracle and the fixed baseline */

static const char *format_decimal(struct page *page, double value)
{
    return isnan(value) ? "-" : page_format(page, "%.4f", value);
}

static const char *format_range(struct page *page, struct json interval)
{
    double lower = number_at(interval, "lower"), upper = number_at(interval, "upper");
    return isnan(lower)
               ? NULL
               : page_format(page, "%s to %s", format_decimal(page, lower), format_decimal(page, upper));
}

/* The difference in regret between a rule and the best rule, with its interval. */
static struct json gap_to_best(struct json rule, struct json best)
{
    struct str name = {0};
    str_clear(&name);
    json_string(json_get(best, "rule"), &name);
    struct json difference = json_get(json_get(rule, "regret_less"), name.data);
    str_free(&name);
    return difference;
}

static void show_ranking(struct page *page, struct json summary)
{
    static const char *const headers[] = {"rule",       "regret",     "behind the best", "return",
                                          "expansions", "exact stop", "first action"};
    struct table table = {.columns = LENGTH(headers)};
    const char *oracle[] = {"oracle, which sees the future",
                            "0",
                            "",
                            format_decimal(page, number_at(summary, "oracle_return")),
                            page_number_field(page, summary, "oracle_expansions", UNIT_AMOUNT),
                            "100%",
                            "100%"};
    for (int i = 0; i < 2 * LENGTH(headers); i++)
        table_add(&table, (i < LENGTH(headers) ? headers : oracle)[i % LENGTH(headers)], NULL);
    struct json best = json_first(json_get(summary, "rules"));
    for (struct json rule = best; rule.doc; rule = json_next(rule)) {
        struct json gap = gap_to_best(rule, best);
        table_add(&table, page_field(page, rule, "rule"), NULL);
        table_add(&table, format_decimal(page, number_at(rule, "regret")),
                  format_range(page, json_get(json_get(rule, "intervals"), "regret")));
        table_add(&table, format_decimal(page, number_at(gap, "difference")), format_range(page, gap));
        table_add(&table, format_decimal(page, number_at(rule, "return")), NULL);
        table_add(&table, page_number_field(page, rule, "expansions", UNIT_AMOUNT), NULL);
        table_add(&table, page_number_field(page, rule, "exact_stop", UNIT_PERCENT), NULL);
        table_add(&table, page_number_field(page, rule, "first_action", UNIT_PERCENT), NULL);
    }
    table_write(&table, page);
}

/* A table of the rules that predict, at every step, the advantage of searching on. */
static void show_predictions(struct page *page, struct json summary)
{
    static const char *const headers[] = {"at every step", "sign accuracy", "MSE", "MAE"};
    struct table table = {.columns = LENGTH(headers)};
    for (struct json rule = json_first(json_get(summary, "rules")); rule.doc; rule = json_next(rule)) {
        if (isnan(number_at(rule, "sign_accuracy")))
            continue;
        while (table.count < LENGTH(headers))
            table_add(&table, headers[table.count], NULL);
        table_add(&table, page_field(page, rule, "rule"), NULL);
        table_add(&table, page_number_field(page, rule, "sign_accuracy", UNIT_PERCENT), NULL);
        table_add(&table, format_decimal(page, number_at(rule, "mse")), NULL);
        table_add(&table, format_decimal(page, number_at(rule, "mae")), NULL);
    }
    if (table.count)
        table_write(&table, page);
}

/* The fixed baseline's curve ends a little past the rules' points, which would otherwise crowd into a
 * corner. */
static void draw_returns(struct page *page, struct json summary)
{
    struct point marks[1 + PLOTTED_RULES] = {
        {number_at(summary, "oracle_expansions"), number_at(summary, "oracle_return")}};
    struct curve *curves = xcalloc(2 + PLOTTED_RULES, sizeof *curves);
    curves[0].name = "fixed expansions";
    curves[1] = (struct curve){"oracle", true, marks, .count = 1};
    double max_x = marks[0].x;
    int count = 1;
    for (struct json rule = json_first(json_get(summary, "rules")); rule.doc && count <= PLOTTED_RULES;
         rule = json_next(rule)) {
        struct point *mark = &marks[count];
        *mark = (struct point){number_at(rule, "expansions"), number_at(rule, "return")};
        /* With no budget, several baselines stop at the same steps. Plot only the first of them. */
        if (mark->x == mark[-1].x && mark->y == mark[-1].y)
            continue;
        curves[++count] = (struct curve){page_field(page, rule, "rule"), true, mark, .count = 1};
        max_x = fmax(max_x, mark->x);
    }
    struct json fixed = json_get(summary, "fixed_curve");
    struct point *points = points_of(fixed);
    for (curves[0].points = points;
         curves[0].count < json_count(fixed) && points[curves[0].count].x <= 1.5 * max_x;)
        curves[0].count++;
    chart_curves(page->out, "Return against expansions: the best rules", "mean expansions", curves,
                 1 + count);
    free(points);
    free(curves);
}

void show_stops(struct page *page, const struct json *summaries, int count)
{
    for (const struct json *s = summaries; s < summaries + count; s++) {
        page_heading(page, page_format(page, "When to stop: cost %s; filters %s",
                                       page_field(page, *s, "cost_model"), page_field(page, *s, "filters")));
        page_note(page, page_format(
                            page,
                            "%s of the %s split, from %s. Regret is the oracle's return minus the rule's; "
                            "its 95%% intervals are from a paired bootstrap of the games.",
                            page_count(page, number_at(*s, "episodes"), "episode"),
                            page_field(page, *s, "split"), page_count(page, number_at(*s, "games"), "game")));
        if (json_equals(json_get(*s, "split"), "validation"))
            page_warning(page,
                         "stop-train chooses its best round on this split, so learned rules look too good.");
        if (page->html)
            draw_returns(page, *s);
        show_ranking(page, *s);
        show_predictions(page, *s);
    }
}
