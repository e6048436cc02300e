#include "report/diagram.h"

#include <math.h>

#include "chess/notation.h"

enum { SIZE = 40 }; /* a square's side in SVG units; the pieces in render/style.c are this size */

struct corner {
    int x, y;
};

/* The top left corner of a square, when the side `bottom` is at the bottom of the diagram. */
static struct corner corner_of(int square, enum color bottom)
{
    int shown = bottom == WHITE ? square : H8 - square;
    return (struct corner){SIZE * FILE_OF(shown), SIZE * (7 - RANK_OF(shown))};
}

/* Draws a horizontal arrow, then moves and rotates it into place. replay.js draws the same shape. */
static void draw_arrow(struct str *out, const char *class, struct move move, enum color bottom)
{
    if (is_null_move(move))
        return;
    struct corner from = corner_of(move.from, bottom), to = corner_of(move.to, bottom);
    double dx = to.x - from.x, dy = to.y - from.y, shaft_end = hypot(dx, dy) - 20;
    str_printf(out,
               "<path class=\"arrow %s\" transform=\"translate(%d %d) rotate(%.1f)\" "
               "d=\"M11-3.5H%.0fv-6l16 9.5-16 9.5v-6H11z\"/>",
               class, from.x + SIZE / 2, from.y + SIZE / 2, atan2(dy, dx) * 180 / M_PI, shaft_end);
}

static void draw_coordinates(struct str *out, enum color bottom)
{
    for (int i = 0; i < 8; i++) {
        struct corner corner = corner_of(SQUARE(i, i), bottom);
        str_printf(out, "<text x=\"%d\" y=\"333\">%c</text><text x=\"-8\" y=\"%d\">%c</text>",
                   corner.x + SIZE / 2, 'a' + i, corner.y + SIZE / 2 + 4, '1' + i);
    }
}

void diagram_write(struct str *out, const struct board *board, struct move played, struct move best)
{
    str_printf(out,
               "<svg class=\"board\" viewBox=\"-16 0 336 338\" role=\"img\"><title>%s</title>"
               "<rect width=\"320\" height=\"320\" fill=\"url(#squares)\"/>",
               fen_of(board).text);
    draw_coordinates(out, board->turn);
    for (bitboard rest = occupied_squares(board); rest;) {
        int square = pop_square(&rest);
        struct corner corner = corner_of(square, board->turn);
        str_printf(out, "<use href=\"#%c\" class=\"%s\" x=\"%d\" y=\"%d\"/>",
                   PIECE_LETTERS[board->squares[square]],
                   board->colors[WHITE] & BIT(square) ? "white" : "black", corner.x, corner.y);
    }
    draw_arrow(out, "best", best, board->turn);
    draw_arrow(out, "played", played, board->turn);
    str_puts(out, "</svg>\n");
}
