/* Board diagrams of each player's worst blunders and first rejected answers. HTML only. */
#include <math.h>
#include <string.h>

#include "chess/position.h"
#include "report/diagram.h"
#include "report/show.h"

/* The UCI move under `key`, or the null move. */
static struct move move_at(struct json example, const char *key)
{
    struct move move = {0};
    char text[8];
    if (json_chars(json_get(example, key), text, sizeof text))
        uci_move_parse(text, strlen(text), &move);
    return move;
}

static const char *describe_score(struct page *page, double score)
{
    if (isnan(score))
        return "";
    double moves = MATE_CP - fabs(score);
    if (moves < 0 || moves > 1000)
        return page_format(page, " (%+.2f)", score / 100);
    return page_format(page, " (%s in %.0f)", score > 0 ? "mate" : "mated", moves);
}

static void write_move(struct page *page, const char *role, const struct board *board, struct move move,
                       double score)
{
    if (is_null_move(move))
        return;
    html_element(page->out, "div", page_format(page, "class=\"%s\"", role),
                 page_format(page, "%s %s%s", role, san_of(board, move).text, describe_score(page, score)));
}

static void write_example(struct page *page, struct json example)
{
    struct str *out = page->out;
    struct board board;
    struct error err = {0};
    const char *fen = page_field(page, example, "fen");
    if (!fen_read(fen, &board, &err))
        die("internal error: %s", err.message);
    struct move played = move_at(example, "move"), best = move_at(example, "teacher_move");

    str_puts(out, "<figure>");
    diagram_write(out, &board, played, best);
    str_printf(out, "<figcaption><b>%s to move</b>", board.turn == WHITE ? "White" : "Black");
    if (is_legal(&board, played)) {
        write_move(page, "played", &board, played, number_at(example, "move_score_cp"));
    } else {
        const char *answer = page_field(page, example, "raw_output");
        str_printf(out, "<div class=\"played\">%s ", is_null_move(played) ? "not a move:" : "illegal:");
        html_element(out, "code", "",
                     page_format(page, "\"%s\"", *answer ? answer : page_field(page, example, "move")));
        str_puts(out, "</div>");
    }
    write_move(page, "best", &board, best, number_at(example, "teacher_score_cp"));
    html_element(out, "small", "", fen);
    str_puts(out, "</figcaption></figure>\n");
}

static void write_boards(struct page *page, struct json examples)
{
    page_box(page, "boards");
    for (struct json example = json_first(examples); example.doc; example = json_next(example))
        write_example(page, example);
    page_end_box(page);
}

static void write_rejected(struct page *page, struct json errors, struct json examples)
{
    page_fold(page, page_format(page, "Rejected answers: %s empty, %s not UCI, %s illegal; %.0f cut off",
                                page_number_field(page, errors, "empty_output", UNIT_COUNT),
                                page_number_field(page, errors, "invalid_uci", UNIT_COUNT),
                                page_number_field(page, errors, "illegal_move", UNIT_COUNT),
                                number_at(errors, "truncated") + number_at(errors, "filtered")));
    write_boards(page, examples);
    page_end_fold(page);
}

void show_examples(struct page *page, const struct json *summaries, int count)
{
    int shown = 0;
    for (const struct json *player = summaries; player < summaries + count; player++) {
        struct json worst = json_get(*player, "worst_blunders"),
                    rejected = json_get(*player, "first_refused");
        if (!json_count(worst) && !json_count(rejected))
            continue;
        if (!shown++)
            page_heading(page, "Worst blunders");
        page_subheading(page, player_title(page, *player));
        if (json_count(worst))
            write_boards(page, worst);
        if (json_count(rejected))
            write_rejected(page, json_get(*player, "errors"), rejected);
    }
}
