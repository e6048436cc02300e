#include "players/game_context.h"

#include "chess/notation.h"

/* The feedback names only the move found in the rejected answer, and never quotes the model's text. */
static void write_rejection(struct rejected_move rejected, int number, struct str *out)
{
    str_printf(out, "Answer %d was refused: ", number);
    if (rejected.error == MOVE_ILLEGAL)
        str_printf(out, "%s is not legal here.\n", uci_of(rejected.move).text);
    else
        str_puts(out, rejected.error == MOVE_EMPTY_OUTPUT ? "it was empty.\n" : "it was not a UCI move.\n");
}

static void write_legal_moves(const struct board *board, struct str *out)
{
    struct move_list legal;
    legal_moves(board, &legal);
    str_puts(out, "Legal moves:");
    for (int i = 0; i < legal.count; i++)
        str_printf(out, " %s", uci_of(legal.moves[i]).text);
    str_putc(out, '\n');
}

void game_context_write(const struct request *request, int plies, bool list_legal, struct str *out)
{
    if (plies) {
        str_puts(out, "Game so far: ");
        game_write_san(request->game, request->game->length - plies, out);
        str_putc(out, '\n');
    }
    if (request->rejections)
        write_rejection(request->last_rejected, request->rejections, out);
    if (request->rejections && list_legal)
        write_legal_moves(&request->board, out);
}
