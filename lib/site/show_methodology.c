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
    paragraph(
        page,
        "These are the arena's usual rules. An organiser can change them, so each row of the leaderboard "
        "names its prompt and how its move was got, and each game keeps the replies.");
    paragraph(
        page,
        "The arena prompt is one message a move: the moves so far, the position as FEN and as a diagram, "
        "and the model's own last reply. It never lists the legal moves. A model that was trained on "
        "a prompt gets that one instead.");
    paragraph(
        page,
        "The move is the last one in UCI notation in the reply, or else a legal one in SAN. A side's first "
        "illegal or unreadable reply earns a retry, and its second loses the game. A constrained model "
        "is given its likeliest legal move, which is a far easier task.");
    paragraph(
        page,
        "Two players get each opening twice, with the colours swapped. Nobody resigns or claims a draw, "
        "and a game is drawn at 200 plies. If a service fails, or a reply is cut off, the game is not rated and nobody loses.");
}

static void show_anchors(const struct leaderboard *board, struct page *page)
{
    struct table table = {.columns = 2, .prose = true};
    page_subheading(page, "Anchors");
    if (!board->settings.scale) {
        paragraph(page, "There are none, so only the gaps between ratings mean anything.");
        return;
    }
    paragraph(
        page,
        page_format(page,
                    "These ratings are fixed, on the scale %s. Any error in them is in every rating, and in "
                    "no interval. A FIDE estimate is given only on the scale of Lichess Classical, from "
                    "1715 to 2500, by ChessGoals.com's survey.",
                    page_text(page, board->settings.scale)));
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++)
        if (row->contestant->anchor)
            table_fact(&table, page_format(page, "%ld", lround(row->contestant->glicko.rating)),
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
            ? "The ratings are those under which all the results together are likeliest, with a draw as "
              "half a win, so the order of the games does not matter. A player that won or lost every "
              "game is given one draw more, and its interval is open on one side."
            : "Glicko-2 rates the games one at a time, in order. A newcomer starts at 1500 with an RD of "
              "350, and so a player with few games is still drawn towards 1500.");
    paragraph(
        page,
        "RD is a rating's standard error, and the interval is 1.96 of them either way. It takes the games as "
        "independent. Legal is the share of a player's replies that held a legal move. The cost of a game "
        "counts retries, and is the mean against opponents within 600 points, if there were any.");
    show_anchors(board, page);
    page_subheading(page, "Limits");
    paragraph(page,
              "A rating against engines and models does not say how a player would fare against people. A "
              "hosted model may change under one name, and may answer one prompt in different ways.");
    if (analysis)
        paragraph(page, page_format(page, "The evaluations beside each game are by %s. They decide nothing.",
                                    analysis));
    page_subheading(page, "Data");
    str_puts(page->out,
             "<p><a href=\"api/leaderboard.json\">api/leaderboard.json</a>, "
             "<a href=\"api/games.json\">api/games.json</a>, and api/game/ID.json with a game's PGN.</p>\n");
    page_note(page, "The rules follow lightnesscaster's Chess-LLM-Benchmark. Glicko-2 is Mark Glickman's.");
    page_end_box(page);
}
