#include "text/board_planes.h"

#include <string.h>

#include "base/memory.h"

/* The pieces alone, with the side to move as White. */
static struct board board_of_tokens(const int tokens[static SQUARES])
{
    struct board board = {0};
    for (int square = 0; square < SQUARES; square++) {
        int token = tokens[square];
        if (token == OWN_CASTLING_ROOK || token == THEIR_CASTLING_ROOK)
            put_piece(&board, square, token == OWN_CASTLING_ROOK ? WHITE : BLACK, ROOK);
        else if (token && token != EN_PASSANT_SQUARE)
            put_piece(&board, square, token > THEIR_PIECES ? BLACK : WHITE, (token - 1) % THEIR_PIECES + 1);
    }
    return board;
}

/* The squares that a piece of this kind would attack from any of `squares`. */
static bitboard attacks_of(enum color color, enum piece piece, bitboard squares, bitboard occupied)
{
    bitboard attacks = 0;
    while (squares) {
        int square = pop_square(&squares);
        if (piece == BISHOP || piece == QUEEN)
            attacks |= bishop_attacks(square, occupied);
        if (piece == ROOK || piece == QUEEN)
            attacks |= rook_attacks(square, occupied);
        if (piece < BISHOP || piece == KING)
            attacks |= empty_board_attacks(color, piece, square);
    }
    return attacks;
}

static void add_attacks(const struct board *board, enum color us, bitboard *planes)
{
    bitboard attacked = 0;
    for (bitboard pieces = board->colors[us]; pieces;) {
        int square = pop_square(&pieces);
        bitboard attacks = attacks_of(us, board->squares[square], BIT(square), occupied_squares(board));
        planes[PLANE_ATTACKS + board->squares[square] - PAWN] |= attacks;
        planes[PLANE_ATTACKS_TWICE] |= attacked & attacks;
        attacked |= attacks;
    }
}

/* `line` is BISHOP or ROOK. If a slider x-rays their king, the blocker is the piece that both of them see,
 * and whose removal opens the line. */
static void add_x_rays(const struct board *board, enum color us, enum piece line, bitboard *planes)
{
    bitboard occupied = occupied_squares(board), king = pieces_of(board, !us, KING);
    for (bitboard sliders = pieces_of(board, us, line) | pieces_of(board, us, QUEEN); sliders;) {
        bitboard slider = BIT(pop_square(&sliders)), direct = attacks_of(us, line, slider, occupied);
        bitboard x_rays = attacks_of(us, line, slider, occupied & ~direct) & ~direct;
        planes[line == BISHOP ? PLANE_DIAGONAL_X_RAYS : PLANE_STRAIGHT_X_RAYS] |= x_rays;
        if (x_rays & king)
            planes[PLANE_BLOCKERS] |= direct & occupied & attacks_of(us, line, king, occupied);
    }
}

/* Attacks are symmetric, so a piece would attack a target from the squares that it attacks from the target.
 */
static void add_threats(const struct board *board, enum color us, bitboard *planes)
{
    bitboard occupied = occupied_squares(board), king = pieces_of(board, !us, KING);
    for (enum piece piece = PAWN; piece <= ROOK; piece++) {
        bitboard checks = planes[PLANE_CHECKS + piece - PAWN] = attacks_of(!us, piece, king, occupied);
        if (piece == PAWN)
            continue;
        bitboard reach = planes[PLANE_ATTACKS + piece - PAWN];
        reach |= piece == KNIGHT ? 0 : planes[PLANE_ATTACKS + QUEEN - PAWN];
        planes[PLANE_CHECKS_IN_REACH] |= checks & reach & ~board->colors[us];
        planes[PLANE_QUEEN_THREATS + piece - KNIGHT] =
            attacks_of(us, piece, pieces_of(board, !us, QUEEN), occupied);
    }
    planes[PLANE_ROOK_THREATS] = attacks_of(us, KNIGHT, pieces_of(board, !us, ROOK), occupied);
    planes[PLANE_KING_RING] = attacks_of(us, KING, king, occupied);
}

static const int pawn_units[KING + 1] = {[PAWN] = 1, [KNIGHT] = 3, [BISHOP] = 3, [ROOK] = 5, [QUEEN] = 9};

static bitboard targets(const struct board *board, enum color us, const bitboard *ours,
                        const bitboard *theirs)
{
    bitboard found = 0, defended = 0;
    for (enum piece piece = PAWN; piece <= KING; piece++)
        defended |= theirs[PLANE_ATTACKS + piece - PAWN];
    for (enum piece attacker = PAWN; attacker <= KING; attacker++) {
        bitboard worth_taking = ~defended;
        for (enum piece victim = KNIGHT; attacker != KING && victim <= QUEEN; victim++)
            worth_taking |= pawn_units[victim] > pawn_units[attacker] ? board->pieces[victim] : 0;
        found |= ours[PLANE_ATTACKS + attacker - PAWN] & worth_taking;
    }
    return found & board->colors[!us] & ~board->pieces[KING];
}

/* A pawn is passed if it is not on a square that an enemy pawn faces or could ever attack. */
static bitboard passed_pawns(const struct board *board, enum color us, const bitboard *theirs)
{
    bitboard stopped = pieces_of(board, !us, PAWN) | theirs[PLANE_ATTACKS];
    for (int shift = 8; shift < 64; shift *= 2)
        stopped |= us == WHITE ? stopped >> shift : stopped << shift;
    return pieces_of(board, us, PAWN) & ~stopped;
}

void board_planes(const int tokens[static SQUARES], float planes[static SQUARES][BOARD_PLANES])
{
    const struct board board = board_of_tokens(tokens);
    bitboard sides[2][SIDE_PLANES] = {0};
    for (enum color us = WHITE; us <= BLACK; us++) {
        add_attacks(&board, us, sides[us]);
        add_x_rays(&board, us, BISHOP, sides[us]);
        add_x_rays(&board, us, ROOK, sides[us]);
        add_threats(&board, us, sides[us]);
    }
    for (enum color us = WHITE; us <= BLACK; us++) {
        sides[us][PLANE_TARGETS] = targets(&board, us, sides[us], sides[!us]);
        sides[us][PLANE_PASSED_PAWNS] = passed_pawns(&board, us, sides[!us]);
    }

    int lead = 0, pawns = count_squares(board.pieces[PAWN]);
    for (int square = 0; square < SQUARES; square++)
        lead += pawn_units[board.squares[square]] * (board.colors[WHITE] & BIT(square) ? 1 : -1);
    const float everywhere[BOARD_PLANES] = {
        [PLANE_BALANCE] = (float)MAX(-12, MIN(lead, 12)) / 4,
        [PLANE_PIECES] = (float)(count_squares(occupied_squares(&board)) - pawns - 2) / 8,
        [PLANE_PAWNS] = (float)pawns / 8,
        [PLANE_IN_CHECK] = in_check(&board),
    };
    for (int square = 0; square < SQUARES; square++)
        memcpy(planes[square], everywhere, sizeof everywhere);
    for (int plane = 0; plane < 2 * SIDE_PLANES; plane++)
        for (bitboard squares = sides[plane / SIDE_PLANES][plane % SIDE_PLANES]; squares;)
            planes[pop_square(&squares)][plane] = 1;
}
