#include "players/arena_prompt.h"

#include <string.h>

#include "chess/notation.h"

/* A reply of up to this many bytes holds little but its move, so it is not shown to the model again. */
enum { LONGEST_BARE_REPLY = 20 };

static void write_moves(const struct game *game, struct str *out)
{
    if (!game || !game->length) {
        str_puts(out, "No moves have been played yet.\n");
        return;
    }
    struct board before = game->start;
    for (int ply = 0; ply < game->length - 1; ply++)
        make_move(&before, game->plies[ply].move);
    struct move last = game->plies[game->length - 1].move;
    str_puts(out, "The game so far: ");
    game_write_san(game, 0, out);
    str_printf(out, "\nYour opponent has just played **%s** (%s).\n", san_of(&before, last).text,
               uci_of(last).text);
}

/* Each line is quoted with "> ", so that the model cannot mistake its own text for instructions. */
static void write_previous_reply(const char *reply, struct str *out)
{
    if (!reply || strlen(reply) <= LONGEST_BARE_REPLY)
        return;
    str_puts(out, "\nWith your last move you wrote:\n");
    for (size_t length; *reply; reply += length + strspn(reply + length, "\r\n")) {
        length = strcspn(reply, "\r\n");
        str_printf(out, "> %.*s\n", (int)length, reply);
    }
}

static void write_board(const struct board *board, struct str *out)
{
    str_printf(out, "\nFEN: %s\n\n", fen_of(board).text);
    for (int rank = 7; rank >= 0; rank--) {
        str_putc(out, (char)('1' + rank));
        for (int file = 0; file < 8; file++)
            str_printf(out, " %c", letter_on(board, SQUARE(file, rank)));
        str_putc(out, '\n');
    }
    str_puts(out, "  a b c d e f g h\n\n");
}

void arena_prompt_write(const struct request *request, struct str *out)
{
    str_printf(out, "You are playing chess, with the %s pieces.\n\n",
               request->board.turn == WHITE ? "white" : "black");
    write_moves(request->game, out);
    write_previous_reply(request->previous_reply, out);
    write_board(&request->board, out);
    if (request->rejections && request->last_rejected.error == MOVE_ILLEGAL)
        str_printf(out, "Your answer %s was refused: that move is illegal here.\n",
                   uci_of(request->last_rejected.move).text);
    else if (request->rejections)
        str_puts(out, "Your answer was refused: it held no legal move.\n");
    str_puts(out, "Answer with one legal move in UCI notation and nothing else, such as e2e4, "
                  "e1g1 to castle, or e7e8q to promote.\nYour move:");
}
