#include "text/piece_tokens.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>

#include "chess/notation.h"
#include "chess/symmetry.h"

enum { BOARD_START, BOARD_END }; /* the first two tokens */

static struct piece_token tokens[PIECE_TOKEN_COUNT];
static int token_count;

/* Token numbers. A pawn's promotions follow each other, from knight to queen, and the table has the first. */
static short piece_index[2][KING + 1][64][2], move_index[KING + 1][64][64];

static int add_token(struct piece_token token)
{
    assert(token_count < PIECE_TOKEN_COUNT);
    tokens[token_count] = token;
    return token_count++;
}

static void add_piece(enum color color, enum piece piece, int square, bool has_right)
{
    struct piece_token t = {TOKEN_PIECE, color, piece, square, .has_right = has_right};
    snprintf(t.name, sizeof t.name, "<|%c%c%c%s|>", PIECE_LETTERS[piece] | (color == BLACK ? 0x20 : 0),
             'a' + FILE_OF(square), '1' + RANK_OF(square),
             !has_right      ? ""
             : piece == ROOK ? ":castle"
                             : ":ep");
    piece_index[color][piece][square][has_right] = (short)add_token(t);
}

static void add_move(enum piece piece, struct move move)
{
    struct piece_token t = {TOKEN_MOVE, WHITE, piece, move.from, .move = move};
    const char *uci = uci_of(move).text, promotion[] = {'=', PIECE_LETTERS[move.promotion], '\0'};
    snprintf(t.name, sizeof t.name, "<|%c%.2s-%.2s%s|>", PIECE_LETTERS[piece], uci, uci + 2,
             move.promotion ? promotion : "");
    add_token(t);
}

/* Where a White piece could go on an empty board, counting a pawn's captures and castling. */
static bitboard destinations(enum piece piece, int from)
{
    const struct attacks *a = &attacks_from[from];
    if (piece == PAWN)
        return a->pawn[WHITE] | BIT(from + 8) | (RANK_OF(from) == 1 ? BIT(from + 16) : 0);
    return empty_board_attacks(WHITE, piece, from) | (piece == KING && from == E1 ? BIT(C1) | BIT(G1) : 0);
}

static bitboard possible_squares(enum piece piece)
{
    return piece == PAWN ? ~BACK_RANKS : ~(bitboard)0;
}

static void add_moves(enum piece piece, int from)
{
    for (bitboard targets = destinations(piece, from); targets;) {
        int to = pop_square(&targets);
        bool promotes = piece == PAWN && RANK_OF(to) == 7;
        move_index[piece][from][to] = (short)token_count;
        for (int promotion = promotes ? KNIGHT : NO_PIECE; promotion <= (promotes ? QUEEN : NO_PIECE);
             promotion++)
            add_move(piece, (struct move){from, to, promotion});
    }
}

static void list_tokens(void)
{
    add_token((struct piece_token){TOKEN_BOARD_START, .name = "<|board|>"});
    add_token((struct piece_token){TOKEN_BOARD_END, .name = "<|move|>"});
    for (enum color color = WHITE; color <= BLACK; color++) {
        for (enum piece piece = PAWN; piece <= KING; piece++)
            for (bitboard squares = possible_squares(piece); squares;)
                add_piece(color, piece, pop_square(&squares), false);
        add_piece(color, ROOK, color == WHITE ? A1 : A8, true);
        add_piece(color, ROOK, color == WHITE ? H1 : H8, true);
    }
    for (int file = 0; file < 8; file++)
        add_piece(BLACK, PAWN, SQUARE(file, 4), true);
    for (enum piece piece = PAWN; piece <= KING; piece++)
        for (bitboard squares = possible_squares(piece); squares;)
            add_moves(piece, pop_square(&squares));
    assert(token_count == PIECE_TOKEN_COUNT);
}

const struct piece_token *piece_tokens(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_tokens);
    return tokens;
}

/* The rooks that may castle, and the pawn that may be taken en passant. */
static bitboard pieces_with_rights(const struct board *b)
{
    return (b->castling & WHITE_LONG ? BIT(A1) : 0) | (b->castling & WHITE_SHORT ? BIT(H1) : 0) |
           (b->castling & BLACK_LONG ? BIT(A8) : 0) | (b->castling & BLACK_SHORT ? BIT(H8) : 0) |
           (b->en_passant != NO_SQUARE ? BIT(b->en_passant - 8) : 0);
}

void piece_tokens_put(const struct board *board, struct str *out)
{
    const struct piece_token *all = piece_tokens();
    bitboard rights = pieces_with_rights(board);
    str_puts(out, all[BOARD_START].name);
    for (int color = BLACK; color >= WHITE; color--)
        for (bitboard squares = board->colors[color]; squares;) {
            int square = pop_square(&squares);
            str_puts(out, all[piece_index[color][board->squares[square]][square][rights >> square & 1]].name);
        }
    str_puts(out, all[BOARD_END].name);
}

static enum symmetry movers_view(const struct board *board)
{
    return board->turn == BLACK ? FLIPPED : NO_SYMMETRY;
}

int piece_token_of_move(const struct board *board, struct move move)
{
    const struct move seen = transform_move(move, movers_view(board));
    piece_tokens();
    return move_index[board->squares[move.from]][seen.from][seen.to] +
           (move.promotion ? move.promotion - KNIGHT : 0);
}

bool piece_token_move(const struct board *board, int number, struct move *move)
{
    if (number < 0 || number >= PIECE_TOKEN_COUNT || piece_tokens()[number].kind != TOKEN_MOVE)
        return false;
    *move = transform_move(tokens[number].move, movers_view(board));
    return board->squares[move->from] == tokens[number].piece || !is_legal(board, *move);
}

int piece_tokens_add(struct tokenizer *tokenizer, struct error *err)
{
    const struct piece_token *all = piece_tokens();
    int first = tokenizer_add_token(tokenizer, all[0].name, err);
    for (int i = 1; i < PIECE_TOKEN_COUNT && !err->failed; i++)
        if (tokenizer_add_token(tokenizer, all[i].name, err) != first + i && !err->failed)
            error_set(err, "the tokenizer has a token of its own called %s, or %s", all[0].name, all[i].name);
    if (err->failed)
        error_prefix(err, "{piece_tokens}");
    return err->failed ? -1 : first;
}
