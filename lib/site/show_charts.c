/* The site's two scatter plots: rating against release date, and rating against cost. */
#include <math.h>
#include <string.h>

#include "base/date.h"
#include "base/memory.h"
#include "render/chart.h"
#include "render/table.h"
#include "site/pages.h"

enum { MAX_CHART_DEVIATION = 150 };

/* A chart shows only measured ratings that are certain enough and, if there are anchors, linked to one. */
static bool is_charted(const struct leaderboard *board, const struct leaderboard_row *row)
{
    const struct rated_player *c = row->player;
    return row_is_shown(board, row) && !c->anchor && c->glicko.deviation <= MAX_CHART_DEVIATION &&
           (c->linked || !board->settings.scale);
}

/* Fills in the chart's points and draws it. A table below repeats the data, since a touch screen cannot hover
 * over a point to see its name. */
static void show_scatter(const struct leaderboard *board, struct scatter *chart, const char *if_empty,
                         struct page *page)
{
    struct scatter_point *points = xcalloc(board->count, sizeof *points);
    struct table table = {.columns = 3};
    bool dated = chart->scale == SCALE_MONTHS;
    table_add(&table, "Player", NULL);
    table_add(&table, "Rating", NULL);
    table_add(&table, dated ? "Released" : "$/game", NULL);
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++) {
        const struct rated_player *c = row->player;
        double x = dated ? 12 * date_in_years(c->fields[RELEASE]) : row->cost_per_game;
        if (!is_charted(board, row) || !(x > 0))
            continue;
        const char *name = page_text(page, row->label);
        points[chart->count++] = (struct scatter_point){
            name, *c->fields[VENDOR] ? page_text(page, c->fields[VENDOR]) : "other", {x, c->glicko.rating}};
        table_add(&table, name, leaderboard_tags(page, c));
        table_add(&table, page_format(page, "%ld", lround(c->glicko.rating)), NULL);
        table_add(&table, dated ? c->fields[RELEASE] : page_number(page, x, UNIT_DOLLARS), NULL);
    }
    chart->points = points;
    if (chart->count) {
        chart_scatter(page->out, chart);
        table_write(&table, page);
    } else {
        html_element(page->out, "p", "", if_empty);
        free(table.cells);
    }
    page_note(page,
              page_format(page,
                          "The chart leaves out anchors, and players whose rating deviation (RD) is over %d.",
                          MAX_CHART_DEVIATION));
    free(points);
}

void show_timeline(const struct leaderboard *board, struct page *page)
{
    struct scatter chart = {"Rating", "Release date", SCALE_MONTHS, .frontier_name = "best so far"};
    show_scatter(board, &chart, "No rated player has a release date.", page);
}

/* A local or free model costs nothing, which a logarithmic axis cannot show. The best such player is drawn as
 * a horizontal line instead. */
void show_costs(const struct leaderboard *board, struct page *page)
{
    struct scatter chart = {"Rating", "Dollars per game", SCALE_DOLLARS,
                            .frontier_name = "best at this cost or less"};
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++) {
        const struct rated_player *c = row->player;
        const char *tags = leaderboard_tags(page, c);
        if (is_charted(board, row) && (!strcmp(c->fields[KIND], "model") || row->cost_per_game == 0) &&
            (!chart.reference_name || c->glicko.rating > chart.reference)) {
            chart.reference = c->glicko.rating;
            chart.reference_name = page_format(page, "best free player: %s%s%s", page_text(page, row->label),
                                               tags ? ", " : "", tags ? tags : "");
        }
    }
    show_scatter(board, &chart, "No rated player was charged for its games.", page);
}
