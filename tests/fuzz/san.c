/* Fuzzes the move readers. The input is a FEN on the first line, and then moves. An accepted move must be
 * legal, and every legal move must be read back from its SAN and from its UCI text. */
#include "fuzz.h"

static bool is_generated(const struct board *board, struct move move)
{
    struct move_list list;
    legal_moves(board, &list);
    return move_list_contains(&list, move);
}

static void check_round_trip(const struct board *board, struct move move)
{
    struct move_text san = san_of(board, move), uci = uci_of(move);
    struct error err = {0};
    struct move again;
    MUST(san_read(board, san.text, strlen(san.text), &again, &err) && same_move(move, again));
    MUST(san_read(board, uci.text, strlen(uci.text), &again, &err) && same_move(move, again));
    MUST(uci_move_read(board, uci.text, &again, &err) && same_move(move, again));
}

/* The readers take a length, so they get a copy with no NUL after it, on which ASan catches an overrun. */
static void play(struct board *board, const char *word, size_t length)
{
    char *copy = memcpy(xcalloc(length, 1), word, length);
    struct error err = {0};
    struct move move;
    if (lichess_move_read(board, copy, length, &move, &(struct error){0}))
        MUST(is_generated(board, move));
    if (san_read(board, copy, length, &move, &err)) {
        MUST(is_generated(board, move));
        check_round_trip(board, move);
        make_move(board, move);
    } else {
        MUST(has_message(&err));
    }
    free(copy);
}

void fuzz(char *bytes, size_t length)
{
    const char *word = cut_at(bytes, length, '\n'), *end = bytes + length;
    struct board board;
    if (!fen_read(bytes, &board, &(struct error){0}))
        board = start_board();
    for (const char *space; word && (space = memchr(word, ' ', end - word)); word = space + 1)
        play(&board, word, space - word);

    struct move_list list;
    legal_moves(&board, &list);
    for (int i = 0; i < list.count; i++)
        check_round_trip(&board, list.moves[i]);
}
