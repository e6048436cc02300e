/* The site's methodology page, which explains the rules, the rating system and the anchors to visitors. */
#include <math.h>

#include "render/table.h"
#include "site/pages.h"

static void paragraph(struct page *page, const char *text)
{
    html_element(page->out, "p", "", text);
}

static void show_rules(struct page *page)
{
    page_subheading(page, "Games");
    paragraph(page,
              "These are the arena's default rules, which the organiser can change. Each model's row on the"
              " leaderboard names its prompt and how its moves were selected, and each game's page shows "
              "the replies.");
    paragraph(page,
              "For each move, a model gets one message, the arena prompt. The prompt has the moves so far, "
              "the position as FEN and as a diagram, and the model's own last reply. It never lists the "
              "legal moves. A model that was trained on a particular prompt gets that prompt instead.");
    paragraph(
        page,
        "The move is taken from the reply: an answer that is marked as such, or else the last move in"
        " UCI notation, or else a legal move in SAN. After its first illegal or unreadable reply in a"
        " game, a player may try again. Its second loses the game. A constrained model chooses among the "
        "legal moves, by their probabilities or by a search, which is a far easier task.");
    paragraph(page,
              "Two players play each opening twice, with the colours swapped. Nobody resigns or claims a "
              "draw, and a game is drawn after 200 plies (half-moves). If an API fails or a reply is "
              "truncated, the game has no result and is not rated.");
}

static void show_anchors(const struct leaderboard *board, struct page *page)
{
    struct table table = {.columns = 2, .name_value = true};
    page_subheading(page, "Anchors");
    if (!board->settings.scale) {
        paragraph(page,
                  "No player has a fixed rating, so only the differences between ratings are meaningful.");
        return;
    }
    paragraph(page, page_format(
                        page,
                        "Anchors are players with fixed ratings, here on the scale %s. An error in their "
                        "ratings shifts the other ratings too, and the intervals do not include that error. A"
                        " FIDE estimate is given only for Lichess Classical ratings from 1715 to 2500, and "
                        "comes from a survey by ChessGoals.com.",
                        page_text(page, board->settings.scale)));
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++)
        if (row->player->anchor)
            table_add_name_value(&table, page_format(page, "%ld", lround(row->player->glicko.rating)),
                                 page_text(page, row->label));
    table_write(&table, page);
}

void show_methodology(const struct leaderboard *board, const char *analysis, struct page *page)
{
    page_box(page, "essay");
    show_rules(page);
    page_subheading(page, "Ratings");
    paragraph(
        page,
        board->settings.system == SYSTEM_MLE
            ? "The ratings are maximum-likelihood Elo ratings (the Bradley-Terry model), with a draw as "
              "half a win. They are fitted to all the games at once, so the order of the games does not "
              "matter. A player that won or lost every game is given one extra draw, and its interval is "
              "open on one side."
            : "Glicko-2 updates the ratings after each game, in order. A new player starts at 1500 with an "
              "RD of 350, so the rating of a player with few games is biased towards 1500.");
    paragraph(page,
              "RD, the rating deviation, is a rating's standard error. The interval is the rating plus or "
              "minus 1.96 RD, and assumes that the games are independent. Legal is the percentage of a "
              "player's replies that contained a legal move. The cost per game includes retries. It is the "
              "mean against opponents within 600 points, or against all opponents if none was that close.");
    show_anchors(board, page);
    page_subheading(page, "Limits");
    paragraph(page,
              "A rating against engines and models does not show how a player would do against people. A "
              "hosted model may change while keeping its name, and may give different answers to the same "
              "prompt.");
    if (analysis)
        paragraph(page, page_format(page,
                                    "The evaluations beside each game come from %s. "
                                    "They do not affect results or ratings.",
                                    analysis));
    page_subheading(page, "Data");
    str_puts(page->out, "<p><a href=\"api/leaderboard.json\">api/leaderboard.json</a> has the ratings, "
                        "<a href=\"api/games.json\">api/games.json</a> lists the games, "
                        "and api/game/ID.json has one game with its PGN.</p>\n");
    page_note(page, "The rules follow lightnesscaster's Chess-LLM-Benchmark. Glicko-2 is by Mark Glickman.");
    page_end_box(page);
}
