/* The factors of a matrix product, laid out for matmul.c's tiles: rows of a as lines, and columns of b as
 * panels. The unit of depth is a 32-bit word: one float, or two BF16 numbers.
 *
 * With INTEGER_PAIRS, each line and each column of a panel is scaled to a length of almost 2^15 and rounded.
 * No sum can then overflow, by Cauchy and Schwarz. A typical element keeps about 11 bits, of which BF16
 * had 8. */
#pragma once

#include "compute/kernels/kernels.h"

enum {
    TILE_ROWS = 6,
    TILE_VECS = REGISTERS / 8, /* 24 of 32 registers hold sums, or 12 of 16 */
    TILE_COLS = TILE_VECS * LANES,
    BLOCK_ROWS = 128 * TILE_ROWS,
    BLOCK_COLS = 128,
    FEW_ROWS = 2 * TILE_ROWS,
    DEPTH = LANES == 16 ? 512 : 256, /* words in a piece */
};

struct line {
    vec words[DEPTH / LANES];
    float unit; /* what an integer 1 stands for; it also staggers the lines over a cache's sets */
};

struct panel { /* of one tile's columns */
    vec words[DEPTH][TILE_VECS];
    vec units[TILE_VECS];
};

struct scratch {
    struct panel panels[BLOCK_COLS / TILE_COLS];
    struct line columns[LANES]; /* on their way into a panel */
    vec sums[BLOCK_ROWS][BLOCK_COLS / LANES];
};
_Static_assert(sizeof(struct scratch) <= THREAD_SCRATCH, "a thread's scratch is too small");

INLINE vec load_pairs(struct row row, int at)
{
    vec words;
    if (row.type == BF16 && at + 2 * LANES <= row.length)
        return memcpy(&words, row.data + 2 * at, sizeof words), words;
    hvec halves[2] = {narrow(load(row, at)), narrow(load(row, at + LANES))};
    return memcpy(&words, halves, sizeof words), words;
}

INLINE uvec load_rounded(struct row row, int at)
{
    return (uvec)(row.type == BF16 ? load(row, at) : widen(narrow(load(row, at))));
}

/* A word of depth from each of LANES columns, where the stored rows run across the depth. */
INLINE vec load_across(struct mat m, int word, int col, bool pairs)
{
    if (!pairs)
        return load(row_of(m, word), col);
    struct row low = row_of(m, 2 * word), high = row_of(m, 2 * word + 1);
    if (__builtin_expect(m.type == BF16 && 2 * word + 1 < m.rows && col + LANES <= m.cols, 1))
        return load_interleaved(low, high, col);
    high.length = 2 * word + 1 < m.rows ? m.cols : 0;
    return (vec)(load_rounded(low, col) >> 16 | load_rounded(high, col));
}

/* A pair read as a float is its high half, or a little more, which is as good for a length. The constant
 * outweighs any square that underflows. */
INLINE vec add_squares(vec sum, vec pairs)
{
    return sum + (pairs * pairs + (low_half(pairs) * low_half(pairs) + 1e-30f));
}

#define UNITS_A_LENGTH 32700 /* which leaves room for rounding up */

/* An element that is not finite makes the unit so, and with it every result that the line has a part in. */
INLINE void scale_line(struct line *line, const char *pairs, int vecs, const char *ahead)
{
    vec squares = {0}, x;
    UNROLLED_4
    for (long i = 0; i < vecs; i++) {
        __builtin_prefetch(ahead + i * sizeof x / 2, 0, 2);
        memcpy(&x, pairs + i * sizeof x, sizeof x);
        squares = add_squares(squares, line->words[i] = x);
    }
    line->unit = sqrtf(lane_sum(squares)) * (1.f / UNITS_A_LENGTH);
    vec scale = splat(1 / line->unit);
    UNROLLED_4
    for (long i = 0; i < vecs; i++) {
        __builtin_prefetch(ahead + (vecs + i) * sizeof x / 2, 0, 2);
        line->words[i] = to_integer_pairs(line->words[i], scale);
    }
}

/* Meanwhile it fetches as much from `ahead`. */
static inline void pack_line(struct line *line, struct row row, const char *ahead, bool pairs)
{
    int step = pairs ? 2 * LANES : LANES, vecs = CEIL_DIV(row.length, step);
    bool integers = pairs && INTEGER_PAIRS, in_place = integers && row.type == BF16 && row.length % step == 0;
    for (long i = 0; !in_place && i < vecs; i++) {
        __builtin_prefetch(ahead + i * step * dtype_size(row.type), 0, 2);
        line->words[i] = pairs ? load_pairs(row, i * step) : load(row, i * step);
    }
    if (integers)
        scale_line(line, in_place ? row.data : (char *)line, vecs, ahead);
}

/* `m` has a column for each line. */
static inline void pack_lines_across(struct line *lines, struct mat m, bool pairs)
{
    int words = CEIL_DIV(m.rows, 1 + pairs);
    for (int word = 0; word < words; word += LANES) {
        vec block[LANES];
        if (m.type == BF16 && m.cols == LANES && 2 * (word + LANES) <= m.rows) {
            UNROLLED
            for (int i = 0; i < LANES; i++)
                block[i] = load_interleaved(row_of(m, 2 * (word + i)), row_of(m, 2 * (word + i) + 1), 0);
        } else {
            for (int i = 0; i < LANES; i++)
                block[i] = word + i < words ? load_across(m, word + i, 0, pairs) : splat(0);
        }
        transpose(block);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            if (i < m.cols)
                lines[i].words[word / LANES] = block[i];
    }
    for (int i = 0; pairs && INTEGER_PAIRS && i < m.cols; i++)
        scale_line(&lines[i], (char *)&lines[i], CEIL_DIV(words, LANES), (char *)&lines[i + 1]);
}

/* `a` is at most LANES rows, and a piece deep. */
static inline void pack_lines(struct line *lines, struct mat a)
{
    if (a.transposed)
        pack_lines_across(lines, mat_t(a), a.type == BF16);
    for (int n = 0; !a.transposed && n < a.rows; n++)
        pack_line(&lines[n], row_of(a, n), mat_at(a, n + 2, 0), a.type == BF16);
}

INLINE vec *panel_at(struct scratch *s, size_t word, size_t col)
{
    return &s->panels[col / TILE_COLS].words[word][col % TILE_COLS / LANES];
}

INLINE vec *units_at(struct scratch *s, size_t col)
{
    return &s->panels[col / TILE_COLS].units[col % TILE_COLS / LANES];
}

/* Up to LANES columns of a transposed b. Returns their units. */
static inline vec pack_columns(struct scratch *s, struct mat b, int first, bool pairs)
{
    vec units = {0};
    for (int i = 0; i < LANES && first + i < b.cols; i++) {
        pack_line(&s->columns[i], row_part(b, first + i, 0, b.rows), mat_at(b, 0, first + i + 4), pairs);
        units[i] = s->columns[i].unit;
    }
    return units;
}

/* Packs a b whose stored rows run along the depth, as a weight's do going forward. */
INLINE void pack_transposed(struct scratch *s, struct mat b, bool pairs)
{
    for (int col = 0; col < b.cols; col += LANES) {
        *units_at(s, col) = pack_columns(s, b, col, pairs);
        for (int word = 0; word < CEIL_DIV(b.rows, 1 + pairs); word += LANES) {
            vec block[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                block[i] = s->columns[i].words[word / LANES];
            transpose(block);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                *panel_at(s, word + i, col) = block[i];
        }
    }
}

INLINE void pack_plain(struct scratch *s, struct mat b, bool pairs)
{
    int words = CEIL_DIV(b.rows, 1 + pairs), vecs = CEIL_DIV(b.cols, LANES);
    vec squares[BLOCK_COLS / LANES] = {0}, scales[BLOCK_COLS / LANES];
    for (int word = 0; word < words; word++) {
        for (int ahead = 16; ahead <= 16 + pairs; ahead++)
            fetch(row_of(b, word * (1 + pairs) + ahead));
        for (int j = 0, col = 0; j < vecs; j++, col += LANES) {
            vec x = load_across(b, word, col, pairs);
            *panel_at(s, word, col) = x;
            squares[j] = add_squares(squares[j], x);
        }
    }
    for (int word = words; word % LANES; word++) /* AMX reads whole vectors of depth */
        for (int j = 0; j < vecs; j++)
            *panel_at(s, word, j * LANES) = splat(0);
    if (!pairs || !INTEGER_PAIRS)
        return;
    for (int j = 0; j < vecs; j++)
        scales[j] = 1 / (*units_at(s, j * LANES) = square_root(squares[j]) * (1.f / UNITS_A_LENGTH));
    for (int word = 0; word < words; word++)
        for (int j = 0; j < vecs; j++)
            *panel_at(s, word, j * LANES) = to_integer_pairs(*panel_at(s, word, j * LANES), scales[j]);
}

__attribute__((noinline, unused)) static void pack_panels(struct scratch *s, struct mat b, bool pairs)
{
    if (b.transposed)
        pairs ? pack_transposed(s, b, true) : pack_transposed(s, b, false);
    else
        pairs ? pack_plain(s, b, true) : pack_plain(s, b, false);
}
