#include <curl/curl.h>
#include <math.h>
#include <string.h>

#include "arena/leaderboard.h"
#include "base/memory.h"
#include "render/table.h"

enum column { PLAYER, RATING, INTERVAL, DEVIATION, FIDE, GAMES, RESULTS, LEGAL, RELEASED, COST, COLUMNS };

static const char *prompt_of(struct page *page, const struct rated_player *c)
{
    const char *context = c->traits[CONTEXT];
    if (!strcmp(context, "arena"))
        return "arena prompt";
    return page_format(page, "prompt %.6s%s", *c->traits[PROMPT_ID] ? c->traits[PROMPT_ID] : "?",
                       strcmp(context, "fen-pgn") ? "" : " with moves");
}

const char *leaderboard_marks(struct page *page, const struct rated_player *c)
{
    const char *selection = c->traits[SELECTION], *link = c->anchor ? "anchor" : c->linked ? "" : "unlinked";
    if (!*selection)
        return *link ? link : NULL;
    return page_text(page, page_format(page, "%s%s%s, %s%s", link, *link ? ", " : "", prompt_of(page, c),
                                       selection, strcmp(selection, "legal-rerank") ? "" : ", constrained"));
}

static const char *link_to_games(struct page *page, const char *label)
{
    char *escaped = curl_easy_escape(NULL, label, 0);
    const char *link = page_format(page, "games.html?model=%s", escaped);
    curl_free(escaped);
    return link;
}

static const char *interval_of(struct page *page, const struct leaderboard_row *row)
{
    if (row->contestant->anchor || (isnan(row->lower) && isnan(row->upper)))
        return "-";
    if (isnan(row->lower) || isnan(row->upper))
        return page_format(page, isnan(row->lower) ? "under %ld" : "over %ld",
                           lround(fmax(row->lower, row->upper)));
    return page_format(page, "%ld to %ld", lround(row->lower), lround(row->upper));
}

/* With no text, the value is shown as a whole number. */
static struct table_cell figure(struct page *page, double value, const char *text)
{
    if (isnan(value))
        return (struct table_cell){.text = "-", .key = ""};
    return (struct table_cell){text ? text : page_format(page, "%ld", lround(value)),
                               .key = page_format(page, "%.9g", value)};
}

static void fill(struct page *page, const struct leaderboard_row *row, int rank, struct table_cell *cells)
{
    const struct rated_player *c = row->contestant;
    const char *label = page_text(page, row->label), *release = c->traits[RELEASE];
    double games = (double)rated_player_games(c), legal = rated_player_legal_rate(c);
    cells[PLAYER] = (struct table_cell){page_format(page, "%d. %s", rank, label), leaderboard_marks(page, c),
                                        link_to_games(page, row->label), label};
    cells[RATING] = figure(page, c->glicko.rating, NULL);
    cells[INTERVAL] = (struct table_cell){interval_of(page, row), .key = figure(page, row->lower, "").key};
    cells[DEVIATION] = figure(page, c->anchor ? NAN : c->glicko.deviation, NULL);
    cells[FIDE] = figure(page, row->fide, NULL);
    cells[GAMES] = figure(page, games, NULL);
    cells[RESULTS] = figure(page, ((double)c->wins + (double)c->draws / 2) / games,
                            page_format(page, "%ld-%ld-%ld", c->wins, c->losses, c->draws));
    cells[LEGAL] = figure(page, legal, page_number(page, legal, UNIT_PERCENT));
    cells[RELEASED] =
        (struct table_cell){*release ? page_format(page, "%.7s", release) : "-", .key = release};
    cells[COST] = figure(page, row->cost_per_game, page_number(page, row->cost_per_game, UNIT_DOLLARS));
}

static void explain(const struct leaderboard *board, struct page *page)
{
    const char *scale = board->settings.scale;
    bool unlinked = false, constrained = false;
    int hidden = 0;
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++) {
        bool shown = row_is_shown(board, row);
        hidden += !shown;
        unlinked |= shown && !row->contestant->linked;
        constrained |= shown && !strcmp(row->contestant->traits[SELECTION], "legal-rerank");
    }
    page_note(
        page,
        page_format(page, "%s of %s. %s%s.",
                    board->settings.system == SYSTEM_MLE ? "A maximum-likelihood fit" : "Glicko-2 ratings",
                    page_count(page, (double)board->standings->game_count - (double)board->standings->unrated,
                               "game"),
                    scale ? "The anchors' scale is " : "There is no anchor",
                    scale ? page_text(page, scale) : ""));
    if (unlinked)
        page_note(
            page,
            "Unlinked: no chain of games leads to an anchor, so only the gaps to its opponents mean anything.");
    if (constrained)
        page_note(page,
                  "Constrained: it is given its likeliest legal move, so it cannot play an illegal one.");
    if (hidden)
        page_note(page, page_format(page, "Left out: %s with under %s.", page_count(page, hidden, "player"),
                                    page_count(page, (double)board->settings.min_games, "game")));
    if (board->standings->unrated)
        page_note(page, page_format(page, "The ply limit leaves %s unrated.",
                                    page_count(page, (double)board->standings->unrated, "game")));
    if (board->standings->aborted)
        page_note(
            page,
            page_format(page,
                        "Not rated: %s that a service, the budget or a cut-off answer left with no result.",
                        page_count(page, (double)board->standings->aborted, "game")));
}

/* A column with nothing in it is left out. */
int leaderboard_show(const struct leaderboard *board, struct page *page)
{
    static const char *const headers[COLUMNS] = {"Player", "Rating", "95% interval", "RD",       "FIDE",
                                                 "Games",  "W-L-D",  "Legal",        "Released", "$/game"};
    struct table_cell(*cells)[COLUMNS] = xcalloc(board->count, sizeof *cells);
    struct table table = {0};
    bool used[COLUMNS] = {true, true};
    int shown = 0;
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++)
        if (row_is_shown(board, row))
            fill(page, row, shown + 1, cells[shown]), shown++;
    for (int column = 0; column < COLUMNS; column++) {
        for (int i = 0; i < shown; i++)
            used[column] |= strcmp(cells[i][column].text, "-") != 0;
        if (used[column])
            table_add(&table, headers[column], NULL), table.columns++;
    }
    for (int i = 0; i < shown * COLUMNS; i++)
        if (used[i % COLUMNS])
            table_add_cell(&table, cells[i / COLUMNS][i % COLUMNS]);
    table_write(&table, page);
    explain(board, page);
    free(cells);
    return shown;
}
