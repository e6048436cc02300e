/* Sets of squares, and the squares that each piece attacks. Square 0 is a1, 7 is h1 and 63 is h8. */
#pragma once

#include <stdint.h>

typedef uint64_t bitboard;

// clang-format off
enum { A1, B1, C1, D1, E1, F1, G1, H1, A8 = 56, B8, C8, D8, E8, F8, G8, H8, NO_SQUARE };
// clang-format on

#define SQUARE(file, rank) (8 * (rank) + (file))
#define FILE_OF(square) ((square) % 8)
#define RANK_OF(square) ((square) / 8)

#define BIT(square) ((bitboard)1 << (square))
#define FILE_SQUARES(file) (0x0101010101010101ULL << (file))
#define RANK_SQUARES(rank) (0xFFULL << 8 * (rank))
#define BACK_RANKS (RANK_SQUARES(0) | RANK_SQUARES(7))
#define DARK_SQUARES 0xAA55AA55AA55AA55ULL

/* A file, rank or diagonal through a square, as its squares before and after that one. */
struct square_line {
    bitboard before, after;
};

/* One for each square, filled in before main. */
extern struct attacks {
    bitboard pawn[2], knight, king;
    bitboard bishop, rook; /* on an empty board */
    struct square_line straight[2], diagonal[2];
} attacks_from[64];

static inline int count_squares(bitboard set)
{
    return __builtin_popcountll(set);
}

static inline int first_square(bitboard set) /* which is not empty */
{
    return __builtin_ctzll(set);
}

static inline int pop_square(bitboard *set)
{
    int square = first_square(*set);
    *set &= *set - 1;
    return square;
}

/* The line as far as the nearest piece on either side: Michael Hoffmann's obstruction difference. */
static inline bitboard line_attacks(struct square_line line, bitboard occupied)
{
    bitboard after = line.after & occupied;
    bitboard nearest_before = BIT(63 - __builtin_clzll((line.before & occupied) | 1));
    return (after ^ (after - nearest_before)) & (line.before | line.after);
}

static inline bitboard rook_attacks(int square, bitboard occupied)
{
    const struct square_line *lines = attacks_from[square].straight;
    return line_attacks(lines[0], occupied) | line_attacks(lines[1], occupied);
}

static inline bitboard bishop_attacks(int square, bitboard occupied)
{
    const struct square_line *lines = attacks_from[square].diagonal;
    return line_attacks(lines[0], occupied) | line_attacks(lines[1], occupied);
}
