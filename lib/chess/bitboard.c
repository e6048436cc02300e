#include "chess/bitboard.h"

struct attacks attacks_from[64];

/* The square so many files and ranks away, or none if that is off the board. */
static bitboard step(int square, int files, int ranks)
{
    int file = FILE_OF(square) + files, rank = RANK_OF(square) + ranks;
    return file >= 0 && file < 8 && rank >= 0 && rank < 8 ? BIT(SQUARE(file, rank)) : 0;
}

static struct square_line line_through(int square, int files, int ranks)
{
    struct square_line line = {0};
    for (int distance = 1; distance < 8; distance++) {
        line.before |= step(square, -distance * files, -distance * ranks);
        line.after |= step(square, distance * files, distance * ranks);
    }
    return line;
}

/* The eight reflections of one step. */
static bitboard leaps(int square, int a, int b)
{
    return step(square, a, b) | step(square, a, -b) | step(square, -a, b) | step(square, -a, -b) |
           step(square, b, a) | step(square, b, -a) | step(square, -b, a) | step(square, -b, -a);
}

__attribute__((constructor)) static void fill_attacks(void)
{
    for (int s = 0; s < 64; s++) {
        attacks_from[s] = (struct attacks){
            .pawn = {step(s, -1, 1) | step(s, 1, 1), step(s, -1, -1) | step(s, 1, -1)},
            .knight = leaps(s, 1, 2),
            .king = leaps(s, 0, 1) | leaps(s, 1, 1),
            .straight = {line_through(s, 1, 0), line_through(s, 0, 1)},
            .diagonal = {line_through(s, 1, 1), line_through(s, -1, 1)},
        };
        attacks_from[s].bishop = bishop_attacks(s, 0);
        attacks_from[s].rook = rook_attacks(s, 0);
    }
}
