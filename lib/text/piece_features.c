#include "text/piece_features.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

/* The weights of the features. A move's weights are lower than a piece's, because a change to a move's row
 * changes its logit directly. */
static const float PIECE_WEIGHT = 1.5f, SHARED_WEIGHT = 1, MOVE_WEIGHT = 0.2f;

/* The first column of each group of features. A "man" is a kind of piece with its colour. */
enum { MEN = 12, LINES = 8 + 8 + 15 + 15, STEPS = 15 * 15 };
enum {
    KIND = 0,
    /* Of a piece, and shared with the moves that depend on that piece. */
    MAN = KIND + TOKEN_MOVE + 1,
    HAS_RIGHT = MAN + MEN,
    MAN_ON_SQUARE = HAS_RIGHT + MEN,
    OCCUPIED = MAN_ON_SQUARE + MEN * 64,
    COLOR_ON_SQUARE = OCCUPIED + 64,
    ON_LINE = COLOR_ON_SQUARE + 2 * 64, /* a file, a rank or a diagonal */
    ATTACKS = ON_LINE + LINES,          /* a colour attacks a square, if nothing is in the way */
    /* Of a move alone. */
    MOVER = ATTACKS + 2 * 64,
    MOVER_FROM = MOVER + 6,
    MOVER_TO = MOVER_FROM + 6 * 64,
    MOVER_STEP = MOVER_TO + 6 * 64,
    MAY_CAPTURE_ON = MOVER_STEP + 6 * STEPS,
    PASSES = MAY_CAPTURE_ON + 64,
    PROMOTION = PASSES + 64,
    FEATURES = PROMOTION + KING,
};

static void add(struct piece_features *f, int token, int feature, float weight)
{
    if (!weight)
        return;
    RESERVE(f->entries, f->capacity, f->entry_count + 1);
    f->entries[f->entry_count++] = (struct feature_entry){token, feature, weight};
}

static void add_squares(struct piece_features *f, int token, int first, bitboard squares, float weight)
{
    while (squares)
        add(f, token, first + pop_square(&squares), weight);
}

static void add_piece_features(struct piece_features *f, int i, const struct piece_token *t)
{
    int man = 6 * t->color + t->piece - PAWN, s = t->square, file = FILE_OF(s), rank = RANK_OF(s);
    bitboard attacks = empty_board_attacks(t->color, t->piece, s);
    const int lines[] = {file, 8 + rank, 16 + file + rank, 31 + 7 + file - rank};
    add(f, i, MAN + man, PIECE_WEIGHT);
    add(f, i, HAS_RIGHT + man, t->has_right ? PIECE_WEIGHT : 0);
    add(f, i, MAN_ON_SQUARE + 64 * man + s, PIECE_WEIGHT);
    add(f, i, OCCUPIED + s, PIECE_WEIGHT);
    add(f, i, COLOR_ON_SQUARE + 64 * t->color + s, PIECE_WEIGHT);
    for (int k = 0; k < LENGTH(lines); k++)
        add(f, i, ON_LINE + lines[k], PIECE_WEIGHT / 2);
    add_squares(f, i, ATTACKS + 64 * t->color, attacks, PIECE_WEIGHT / sqrtf((float)count_squares(attacks)));
}

/* The squares that must be empty for the move, other than a destination on which it could capture. */
static bitboard passed_squares(const struct piece_token *t)
{
    int from = t->move.from, to = t->move.to;
    bool straight = FILE_OF(from) == FILE_OF(to) || RANK_OF(from) == RANK_OF(to);
    bitboard between = t->piece == KNIGHT ? 0
                       : straight         ? rook_attacks(from, BIT(to)) & rook_attacks(to, BIT(from))
                                          : bishop_attacks(from, BIT(to)) & bishop_attacks(to, BIT(from));
    if (t->piece == KING && between)
        return between | BIT(to) | (to == C1 ? BIT(B1) : 0);
    return between | (t->piece == PAWN && straight ? BIT(to) : 0);
}

static void add_move_features(struct piece_features *f, int i, const struct piece_token *t)
{
    int piece = t->piece - PAWN, from = t->move.from, to = t->move.to;
    int step = 15 * (7 + RANK_OF(to) - RANK_OF(from)) + 7 + FILE_OF(to) - FILE_OF(from);
    bitboard passed = passed_squares(t);
    bool may_capture = !(passed & BIT(to));
    add(f, i, MOVER + piece, MOVE_WEIGHT);
    add(f, i, MOVER_FROM + 64 * piece + from, MOVE_WEIGHT);
    add(f, i, MOVER_TO + 64 * piece + to, MOVE_WEIGHT);
    add(f, i, MOVER_STEP + STEPS * piece + step, MOVE_WEIGHT);
    add(f, i, MAY_CAPTURE_ON + to, may_capture ? MOVE_WEIGHT : 0);
    add(f, i, PROMOTION + t->move.promotion, t->move.promotion ? MOVE_WEIGHT : 0);
    add_squares(f, i, PASSES, passed, MOVE_WEIGHT);

    /* A language model tends to raise the logits of what its prompt holds. So a move shares the features of
     * the pieces that favour it, and has the negated features of those that hinder it. */
    add(f, i, MAN_ON_SQUARE + 64 * piece + from, SHARED_WEIGHT);
    add_squares(f, i, OCCUPIED, passed, -SHARED_WEIGHT);
    add(f, i, COLOR_ON_SQUARE + 64 * WHITE + to, -SHARED_WEIGHT);
    add(f, i, COLOR_ON_SQUARE + 64 * BLACK + to, may_capture ? SHARED_WEIGHT : 0);
    add(f, i, ATTACKS + 64 * BLACK + to, -SHARED_WEIGHT / 2);
    add(f, i, ATTACKS + 64 * BLACK + from, SHARED_WEIGHT / 2);
}

/* The groups above have room for combinations that no token has, such as a rook's diagonal step. This numbers
 * the remaining features from 0, in the order of their first use. */
static void drop_unused_features(struct piece_features *f)
{
    int numbers[FEATURES] = {0}; /* from 1 */
    for (struct feature_entry *e = f->entries; e < f->entries + f->entry_count; e++) {
        if (!numbers[e->feature])
            numbers[e->feature] = ++f->feature_count;
        e->feature = numbers[e->feature] - 1;
    }
}

struct piece_features piece_features_list(void)
{
    struct piece_features f = {0};
    for (int i = 0; i < PIECE_TOKEN_COUNT; i++) {
        const struct piece_token *t = &piece_tokens()[i];
        add(&f, i, KIND + t->kind, 1);
        if (t->kind == TOKEN_PIECE)
            add_piece_features(&f, i, t);
        if (t->kind == TOKEN_MOVE)
            add_move_features(&f, i, t);
    }
    drop_unused_features(&f);
    return f;
}
