#include "chess/bitboard.h"

struct attacks attacks_from[64];

/* The square at this offset, as a bitboard; empty if the offset leaves the board. */
static bitboard offset_square(int square, int files, int ranks)
{
    int file = FILE_OF(square) + files, rank = RANK_OF(square) + ranks;
    return file >= 0 && file < 8 && rank >= 0 && rank < 8 ? BIT(SQUARE(file, rank)) : 0;
}

static struct square_line line_through(int square, int files, int ranks)
{
    struct square_line line = {0};
    for (int distance = 1; distance < 8; distance++) {
        line.before |= offset_square(square, -distance * files, -distance * ranks);
        line.after |= offset_square(square, distance * files, distance * ranks);
    }
    return line;
}

/* The squares at the offset (a, b) and at its reflections. A knight's offset is (1, 2). */
static bitboard leaper_attacks(int square, int a, int b)
{
    return offset_square(square, a, b) | offset_square(square, a, -b) | offset_square(square, -a, b) |
           offset_square(square, -a, -b) | offset_square(square, b, a) | offset_square(square, b, -a) |
           offset_square(square, -b, a) | offset_square(square, -b, -a);
}

__attribute__((constructor)) static void fill_attacks(void)
{
    for (int s = 0; s < 64; s++) {
        attacks_from[s] = (struct attacks){
            .pawn = {offset_square(s, -1, 1) | offset_square(s, 1, 1),
                     offset_square(s, -1, -1) | offset_square(s, 1, -1)},
            .knight = leaper_attacks(s, 1, 2),
            .king = leaper_attacks(s, 0, 1) | leaper_attacks(s, 1, 1),
            .straight = {line_through(s, 1, 0), line_through(s, 0, 1)},
            .diagonal = {line_through(s, 1, 1), line_through(s, -1, 1)},
        };
        attacks_from[s].bishop = bishop_attacks(s, 0);
        attacks_from[s].rook = rook_attacks(s, 0);
    }
}
