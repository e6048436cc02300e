/* The operands of a matrix product are read in 32-bit "words" along K, the dimension that is summed over. A
 * word is one float or, with `pairs`, two BF16 numbers that are adjacent along K. */
#pragma once

#include "compute/kernels/kernels.h"

/* 2 * LANES consecutive elements of a row, as BF16 pairs. */
INLINE vec load_pairs(struct row row, int at)
{
    vec words;
    if (row.type != BF16)
        return consecutive_pairs(load(row, at), load(row, at + LANES));
    if (at + 2 * LANES > row.length)
        return load_bytes(row.data + 2 * at, 2L * (row.length - at));
    return memcpy(&words, row.data + 2 * at, sizeof words), words;
}

/* One word from each of LANES columns, where K runs down m's rows. A pair thus comes from two rows. */
INLINE vec load_across(struct mat m, int word, int col, bool pairs)
{
    if (!pairs)
        return load(row_of(m, word), col);
    struct row low = row_of(m, 2 * word), high = row_of(m, 2 * word + 1);
    if (__builtin_expect(m.type == BF16 && 2 * word + 1 < m.rows && col + LANES <= m.cols, 1))
        return load_interleaved(low, high, col);
    high.length = 2 * word + 1 < m.rows ? m.cols : 0;
    return interleaved_pairs(load(low, col), load(high, col));
}
