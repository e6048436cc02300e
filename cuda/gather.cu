/* Moving rows about. */
#include "kernel.cuh"
#include "partial_sums.h"

inline namespace chesspipe
{

/* Row n goes from in[from[n]] to out[to[n]]. A missing list is 0, 1, 2..., and a missing matrix is zeros. */
__global__ void move_kernel(view out, const int *to, view in, const int *from, int rows)
{
    auto [row, col, count] = flat_spot(rows, out.cols);
    if (count)
        store(out, to ? to[row] : row, col, count,
              in.data ? load(in, from ? from[row] : row, col, count) : pack{});
}

__global__ void gather_add_kernel(view out, view in, const int *from)
{
    auto [row, col, count] = flat_spot(out.rows, out.cols);
    if (count)
        add_to(out, row, col, count, load(in, from[row], col, count));
}

/* A thread walks one share's run of rows. Each layer of the grid takes those for some of the table's rows. */
__global__ void scatter_add_kernel(view copies, int table_rows, const int *to, view in, int run)
{
    auto [share, col, count] = flat_spot(copies.rows / table_rows, in.cols);
    for (int row = share * run; count && row < min((share + 1) * run, in.rows); row++)
        if (to[row] % gridDim.y == blockIdx.y)
            add_to(copies, share * table_rows + to[row], col, count, load(in, row, col, count));
}

/* An adapter has hundreds of small matrices, so a launch takes as many as fit its arguments. */
constexpr int BATCH = 64;
struct transfer_batch {
    view to[BATCH], from[BATCH];
};

__global__ void copy_batch_kernel(transfer_batch batch)
{
    view to = batch.to[blockIdx.y], from = batch.from[blockIdx.y];
    auto [row, col, count] = flat_spot(to.rows, to.cols);
    if (count)
        store(to, row, col, count, load(from, row, col, count));
}

} // namespace chesspipe

cudaError_t find_kernels()
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, move_kernel);
}

void cuda_zero(backend *be, mat out)
{
    launch(be, "zero", move_kernel, flat_grid(out), out, nullptr, mat{}, nullptr, out.rows);
}

void cuda_gather(backend *be, mat out, mat in, mat index)
{
    launch(be, "gather", move_kernel, flat_grid(out), out, nullptr, in, ints(index), out.rows);
}

void cuda_scatter(backend *be, mat out, mat in, mat index)
{
    launch(be, "scatter", move_kernel, flat_grid(in), out, ints(index), in, nullptr, in.rows);
}

void cuda_gather_add(backend *be, mat out, mat in, mat index)
{
    launch(be, "gather and add", gather_add_kernel, flat_grid(out), out, in, ints(index));
}

/* A large table has room for few shares, and makes up for them with layers. */
void cuda_scatter_add(backend *be, mat out, mat in, mat index)
{
    int wanted = MIN(CEIL_DIV(in.rows, 32), 2048);
    shares s = open_shares(be, out, wanted);
    grid size = flat_grid(mat_rows(in, 0, s.count));
    size.layers = MIN(wanted / s.count, out.rows);
    launch(be, "scatter and add", scatter_add_kernel, size, s.copies, out.rows, ints(index), in,
           CEIL_DIV(in.rows, s.count));
    close_shares(be, s);
}

void cuda_copy(backend *be, const mat_copy *transfers, int count)
{
    if (count == 1)
        return launch(be, "copy", move_kernel, flat_grid(transfers->to), transfers->to, nullptr,
                      transfers->from, nullptr, transfers->to.rows);
    for (const mat_copy *t = transfers; t < transfers + count;) {
        transfer_batch batch = {};
        grid size = {0, 0, FLAT_THREADS, 0};
        for (; t < transfers + count && size.layers < BATCH; t++, size.layers++) {
            batch.to[size.layers] = t->to;
            batch.from[size.layers] = t->from;
            size.blocks = MAX(size.blocks, flat_grid(t->to).blocks);
        }
        launch(be, "copy, batched", copy_batch_kernel, size, batch);
    }
}
