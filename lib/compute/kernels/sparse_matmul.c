/* The product of a sparse matrix and a dense one. Each row of the result is a weighted sum of rows of the
 * dense matrix, and stays in the first-level cache while that sum is taken. */
#include "compute/kernels/kernels.h"

void KERNEL(sparse_matmul)(struct backend *be, struct mat out, struct mat addend, const struct sparse *s,
                           struct mat in)
{
    const int *first = ints(s->first), *column = ints(s->column);
    const float *value = floats(s->value, 0);
#pragma omp parallel for schedule(dynamic, 16) num_threads(threads_for(be, out))
    for (int n = 0; n < out.rows; n++) {
        struct row sum = {row_of(out, n).data, F32, out.cols};
        if (addend.data != out.data)
            copy_row(sum, row_of(addend, n));
        for (int entry = first[n]; entry < first[n + 1]; entry++) {
            struct row term = {row_of(in, column[entry]).data, F32, out.cols};
            for (int i = 0; i < out.cols; i += LANES)
                store(sum, i, load(sum, i) + value[entry] * load(term, i));
        }
    }
}
