/* Copies. */
#include "harness.h"

void rows_are_copied_gathered_scattered_and_zeroed(void)
{
    int rows = sized(500, ROWS), cols = sized(200, WIDTH), *index = scratch(rows, sizeof *index);
    for (int n = 0; n < rows; n++)
        index[n] = 2 * (rows - n) - 1 - below(2);
    struct mat list = list_of(I32, index, rows);
    struct dx_cast table = random_twin(either_type(), 2 * rows, cols, 1);
    struct dx_cast picked = random_twin(either_type(), rows, cols, 1);
    struct dx_cast spread = random_twin(either_type(), 2 * rows, cols, 1);
    struct dx_cast copy = random_twin(either_type(), rows, cols, 1);
    for (int n = 0; n < rows; n++)
        for (int i = 0; i < cols; i++) {
            AT(picked, n, i) = rounded(AT(table, index[n], i), picked.mat.type);
            AT(spread, index[n], i) = AT(copy, n, i) = AT(picked, n, i);
        }
    OP(gather, picked.mat, table.mat, list);
    OP(scatter, spread.mat, picked.mat, list);
    OP(copy, &(struct mat_copy){copy.mat, picked.mat}, 1);
    OP(zero, table.mat);
    memset(table.values, 0, sizeof(double) * 2 * rows * cols);
    AGREES(picked, 0), AGREES(spread, 0), AGREES(copy, 0), AGREES(table, 0);
}

/* The real tables are a board's pieces, and one too large for CUDA's scratch to hold twice. */
void rows_are_added_by_an_index_that_repeats(void)
{
    int rows = sized(3000, rig.real == 1 ? BOARDS * SQUARES : 100),
        entries = sized(70, rig.real == 1 ? 16 : 2100);
    int cols = sized(100, rig.real == 1 ? BOARD_WIDTH : WIDTH), *index = scratch(rows, sizeof *index);
    struct dx_cast table = random_twin(either_type(), entries, cols, 1),
                   picked = random_twin(F32, rows, cols, 1);
    struct dx_cast in = random_twin(either_type(), rows, cols, 1), sums = random_twin(F32, entries, cols, 1);
    for (int n = 0; n < rows; n++) {
        index[n] = below(2) ? entries - 1 : below(entries);
        for (int i = 0; i < cols; i++) {
            AT(picked, n, i) += AT(table, index[n], i);
            AT(sums, index[n], i) += AT(in, n, i);
        }
    }
    struct mat list = list_of(I32, index, rows);
    OP(gather_add, picked.mat, table.mat, list);
    OP(scatter_add, sums.mat, in.mat, list);
    AGREES(picked, TIGHT), AGREES(sums, TIGHT);
}

/* The first, which has gaps between its rows, goes to the host and back before. */
void many_matrices_are_copied_at_once(void)
{
    int count = rig.real ? 70 : 1 + below(150);
    struct dx_cast *twins = scratch(count, sizeof *twins);
    struct mat_copy *transfers = scratch(count, sizeof *transfers);
    for (int i = 0; i < count; i++) {
        int rows = sized(20, RANK), cols = sized(300, i % 2 ? WIDTH : MLP);
        struct dx_cast from = random_twin(F32, rows, cols, 1);
        twins[i] = random_twin(either_type(), rows, cols, 1);
        twins[i].values = from.values;
        transfers[i] = (struct mat_copy){twins[i].mat, from.mat};
    }
    struct mat first = transfers->from;
    float *dense = scratch(mat_bytes(first), 1);
    fetch(dense, first);
    OP(zero, first);
    OP(upload, first, dense);
    OP(copy, transfers, count);
    for (int i = 0; i < count && AGREES(twins[i], 0); i++)
        ;
}
