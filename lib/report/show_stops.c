/* A page's section for each contest of stopping rules. */
#include <math.h>

#include "base/memory.h"
#include "render/table.h"
#include "report/show.h"

enum { PLOTTED_RULES = 4 }; /* with the oracle and the fixed steps, each has a colour of its own */

static const char *fine(struct page *page, double value)
{
    return isnan(value) ? "-" : page_format(page, "%.4f", value);
}

static const char *fine_range(struct page *page, struct json interval)
{
    double lower = number_at(interval, "lower"), upper = number_at(interval, "upper");
    return isnan(lower) ? NULL : page_format(page, "%s to %s", fine(page, lower), fine(page, upper));
}

/* Its difference from the first in the ranking, which names it by a string of any length. */
static struct json behind_leader(struct json rule, struct json leader)
{
    struct str name = {0};
    str_clear(&name);
    json_string(json_get(leader, "rule"), &name);
    struct json difference = json_get(json_get(rule, "regret_less"), name.data);
    str_free(&name);
    return difference;
}

static void show_ranking(struct page *page, struct json summary)
{
    static const char *const headers[] = {"rule",       "regret",     "behind the first", "return",
                                          "expansions", "exact stop", "first action"};
    struct table table = {.columns = LENGTH(headers)};
    const char *oracle[] = {"oracle, which sees the future",
                            "0",
                            "",
                            fine(page, number_at(summary, "oracle_return")),
                            page_figure(page, summary, "oracle_expansions", UNIT_AMOUNT),
                            "100%",
                            "100%"};
    for (int i = 0; i < 2 * LENGTH(headers); i++)
        table_add(&table, (i < LENGTH(headers) ? headers : oracle)[i % LENGTH(headers)], NULL);
    struct json leader = json_first(json_get(summary, "rules"));
    for (struct json rule = leader; rule.doc; rule = json_next(rule)) {
        struct json behind = behind_leader(rule, leader);
        table_add(&table, page_field(page, rule, "rule"), NULL);
        table_add(&table, fine(page, number_at(rule, "regret")),
                  fine_range(page, json_get(json_get(rule, "intervals"), "regret")));
        table_add(&table, fine(page, number_at(behind, "difference")), fine_range(page, behind));
        table_add(&table, fine(page, number_at(rule, "return")), NULL);
        table_add(&table, page_figure(page, rule, "expansions", UNIT_AMOUNT), NULL);
        table_add(&table, page_figure(page, rule, "exact_stop", UNIT_PERCENT), NULL);
        table_add(&table, page_figure(page, rule, "first_action", UNIT_PERCENT), NULL);
    }
    table_write(&table, page);
}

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
        table_add(&table, page_figure(page, rule, "sign_accuracy", UNIT_PERCENT), NULL);
        table_add(&table, fine(page, number_at(rule, "mse")), NULL);
        table_add(&table, fine(page, number_at(rule, "mae")), NULL);
    }
    if (table.count)
        table_write(&table, page);
}

/* The fixed steps are drawn only a little past the rules, which would otherwise crowd into a corner. */
static void draw_returns(struct page *page, struct json summary)
{
    struct point marks[1 + PLOTTED_RULES] = {
        {number_at(summary, "oracle_expansions"), number_at(summary, "oracle_return")}};
    struct curve *curves = xcalloc(2 + PLOTTED_RULES, sizeof *curves);
    curves[0].name = "a fixed number";
    curves[1] = (struct curve){"oracle", true, marks, .count = 1};
    double reach = marks[0].x;
    int count = 1;
    for (struct json rule = json_first(json_get(summary, "rules")); rule.doc && count <= PLOTTED_RULES;
         rule = json_next(rule)) {
        struct point *mark = &marks[count];
        *mark = (struct point){number_at(rule, "expansions"), number_at(rule, "return")};
        if (mark->x == mark[-1].x && mark->y == mark[-1].y) /* with no budget, several baselines are one */
            continue;
        curves[++count] = (struct curve){page_field(page, rule, "rule"), true, mark, .count = 1};
        reach = fmax(reach, mark->x);
    }
    struct json fixed = json_get(summary, "fixed_curve");
    struct point *points = points_of(fixed);
    for (curves[0].points = points;
         curves[0].count < json_count(fixed) && points[curves[0].count].x <= 1.5 * reach;)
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
                            "%s of the %s split, from %s. Regret is the oracle's return less the rule's; "
                            "its 95%% intervals are from a paired bootstrap of the games.",
                            page_count(page, number_at(*s, "episodes"), "episode"),
                            page_field(page, *s, "split"), page_count(page, number_at(*s, "games"), "game")));
        if (json_equals(json_get(*s, "split"), "validation"))
            page_warning(
                page, "stop-train chooses its best round on this split, which flatters the learned rules.");
        if (page->html)
            draw_returns(page, *s);
        show_ranking(page, *s);
        show_predictions(page, *s);
    }
}
