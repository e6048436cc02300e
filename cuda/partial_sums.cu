#include "partial_sums.h"

#include "kernel.cuh"

inline namespace chesspipe
{

/* Adds rows n, n + to.rows, n + 2 * to.rows... of `from` to row n of `to`. */
__global__ void fold_kernel(view to, view from)
{
    auto [row, col, count] = flat_span(to.rows, to.cols);
    if (!count)
        return;
    pack sum = {};
    for (int n = row; n < from.rows; n += to.rows)
        add(sum, 1, load(from, n, col, count));
    add_to(to, row, col, count, sum);
}

} // namespace chesspipe

partial_sums partial_sums_begin(backend *be, mat sum, int wanted)
{
    int stride = CEIL_DIV(sum.cols, PACK) * PACK;
    size_t bytes = MAX(mat_bytes(mat_over(nullptr, F32, sum.rows, stride)), sizeof(float));
    int count = (int)MIN((size_t)wanted, SCRATCH_BYTES / bytes);
    if (count <= 1)
        return {sum, sum, 1};
    mat copies = mat_cols(mat_over(gpu_of(be)->scratch(), F32, count * sum.rows, stride), 0, sum.cols);
    cuda_zero(be, copies);
    return {sum, copies, count};
}

/* Many copies are reduced in two stages, first to FEW and then to one, so that no thread has a long loop. */
void partial_sums_finish(backend *be, const partial_sums &s)
{
    constexpr int FEW = 32;
    if (s.count == 1)
        return;
    mat few = mat_rows(s.copies, 0, MIN(s.count, FEW) * s.sum.rows);
    if (s.count > FEW)
        launch(be, "sum of shares", fold_kernel, flat_grid(few), few,
               mat_rows(s.copies, few.rows, s.copies.rows - few.rows));
    launch(be, "sum of shares", fold_kernel, flat_grid(s.sum), s.sum, few);
}
