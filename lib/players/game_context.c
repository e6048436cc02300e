#include "players/game_context.h"

#include "chess/notation.h"

/* The model's own words are never shown to it again: only a move that was found in them. */
static void write_refusal(struct rejected_move refusal, int number, struct str *out)
{
    str_printf(out, "Answer %d was refused: ", number);
    if (refusal.error == MOVE_ILLEGAL)
        str_printf(out, "%s is not legal here.\n", uci_of(refusal.move).text);
    else
        str_puts(out, refusal.error == MOVE_EMPTY_OUTPUT ? "it was empty.\n" : "it was not a UCI move.\n");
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
    if (request->refusals)
        write_refusal(request->last_rejected, request->refusals, out);
    if (request->refusals && list_legal)
        write_legal_moves(&request->board, out);
}
