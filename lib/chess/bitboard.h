/* Bitboards, and the squares that each piece attacks.
 *
 * A bitboard is a set of squares, with one bit for each. Square 0 is a1, 7 is h1 and 63 is h8. Files and
 * ranks are numbered from 0. */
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

/* A file, rank or diagonal through a square, without the square itself. `before` has the squares with lower
 * numbers, and `after` those with higher numbers. */
struct square_line {
    bitboard before, after;
};

/* The attack tables, indexed by square. They are filled before main runs. */
extern struct attacks {
    bitboard pawn[2], knight, king; /* pawn is indexed by the pawn's colour */
    bitboard bishop, rook;          /* on an empty board */
    struct square_line straight[2], diagonal[2];
} attacks_from[64];

static inline int count_squares(bitboard set)
{
    return __builtin_popcountll(set);
}

/* Returns the lowest square of the set, which must not be empty. */
static inline int first_square(bitboard set)
{
    return __builtin_ctzll(set);
}

/* Removes the lowest square from the set, and returns it. */
static inline int pop_square(bitboard *set)
{
    int square = first_square(*set);
    *set &= *set - 1;
    return square;
}

/* The squares that a sliding piece attacks along a line, up to and including the nearest piece on each side.
 *
 * This is Michael Hoffmann's obstruction difference, which needs no magic tables. Subtracting the nearest
 * lower blocker from the higher blockers borrows through every bit up to the nearest higher blocker, and the
 * XOR picks out the bits that changed. */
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
