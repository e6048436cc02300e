/* The product of a sparse matrix and a dense one. A thread computes one pack of one row of the result, and
 * sums that row's entries in order. */
#include "kernel.cuh"

inline namespace chesspipe
{

__global__ void sparse_matmul_kernel(view out, view addend, const int *first, const int *column,
                                     const float *value, view in)
{
    auto [row, col, count] = flat_span(out.rows, out.cols);
    if (!count)
        return;
    pack sum = load(addend, row, col, count);
    for (int entry = first[row]; entry < first[row + 1]; entry++) {
        pack term = load(in, column[entry], col, count);
        EACH (i)
            sum[i] += value[entry] * term[i];
    }
    store(out, row, col, count, sum);
}

} // namespace chesspipe

void cuda_sparse_matmul(backend *be, mat out, mat addend, const sparse *s, mat in)
{
    launch(be, "sparse product", sparse_matmul_kernel, flat_grid(out), out, addend, ints(s->first),
           ints(s->column), (const float *)s->value.data, in);
}
