#include <math.h>
#include <string.h>

#include "base/date.h"
#include "base/memory.h"
#include "render/chart.h"
#include "render/table.h"
#include "site/pages.h"

enum { WIDEST_DEVIATION = 150 };

static bool is_charted(const struct leaderboard *board, const struct leaderboard_row *row)
{
    const struct rated_player *c = row->contestant;
    return row_is_shown(board, row) && !c->anchor && c->glicko.deviation <= WIDEST_DEVIATION &&
           (c->linked || !board->settings.scale);
}

/* The figures go under the chart too, since a phone has nothing to hover with. */
static void show_scatter(const struct leaderboard *board, struct scatter *chart, const char *if_empty,
                         struct page *page)
{
    struct scatter_point *marks = xcalloc(board->count, sizeof *marks);
    struct table table = {.columns = 3};
    bool dated = chart->scale == SCALE_MONTHS;
    table_add(&table, "Player", NULL);
    table_add(&table, "Rating", NULL);
    table_add(&table, dated ? "Released" : "$/game", NULL);
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++) {
        const struct rated_player *c = row->contestant;
        double x = dated ? 12 * date_in_years(c->traits[RELEASE]) : row->cost_per_game;
        if (!is_charted(board, row) || !(x > 0))
            continue;
        const char *name = page_text(page, row->label);
        marks[chart->count++] = (struct scatter_point){
            name, *c->traits[VENDOR] ? page_text(page, c->traits[VENDOR]) : "other", {x, c->glicko.rating}};
        table_add(&table, name, leaderboard_marks(page, c));
        table_add(&table, page_format(page, "%ld", lround(c->glicko.rating)), NULL);
        table_add(&table, dated ? c->traits[RELEASE] : page_number(page, x, UNIT_DOLLARS), NULL);
    }
    chart->points = marks;
    if (chart->count) {
        chart_scatter(page->out, chart);
        table_write(&table, page);
    } else {
        html_element(page->out, "p", "", if_empty);
        free(table.cells);
    }
    page_note(page, page_format(page, "Anchors are left out, and so is any player with an RD over %d.",
                                WIDEST_DEVIATION));
    free(marks);
}

void show_timeline(const struct leaderboard *board, struct page *page)
{
    struct scatter chart = {"Rating", "Release", SCALE_MONTHS, .frontier_name = "best so far"};
    show_scatter(board, &chart, "No rated player has a release date.", page);
}

/* A model that runs on the organiser's machine has no place on a logarithmic axis, so the best is a line. */
void show_costs(const struct leaderboard *board, struct page *page)
{
    struct scatter chart = {"Rating", "Dollars a game", SCALE_DOLLARS, .frontier_name = "best at the price"};
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++) {
        const struct rated_player *c = row->contestant;
        const char *marks = leaderboard_marks(page, c);
        if (is_charted(board, row) && (!strcmp(c->traits[KIND], "model") || row->cost_per_game == 0) &&
            (!chart.reference_name || c->glicko.rating > chart.reference)) {
            chart.reference = c->glicko.rating;
            chart.reference_name = page_format(page, "best at no charge: %s%s%s", page_text(page, row->label),
                                               marks ? ", " : "", marks ? marks : "");
        }
    }
    show_scatter(board, &chart, "No rated player was charged for its games.", page);
}
