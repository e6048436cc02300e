/* Rotary position embedding (RoPE), fused with the optional RMSNorm of each head (QK-norm). There are N rows
 * of H heads with D elements each. A team of eight threads takes one head. Each thread takes the same packs
 * from both halves of the head, and so holds both elements of every pair that it rotates. */
#include "kernel.cuh"

inline namespace chesspipe
{

struct halves {
    pack low, high;
};

/* The head that the calling thread's team works on. */
struct head {
    int row, col, half; /* half is D / 2, or 0 for a team past the end, which only joins the shuffles */

    DEVICE head(const view &x, int dim)
    {
        unsigned heads = x.cols / dim, team = blockIdx.x * (FLAT_THREADS / TEAM) + threadIdx.x / TEAM;
        row = (int)(team / heads);
        col = (int)(team % heads) * dim;
        half = row < x.rows ? dim / 2 : 0;
    }

    DEVICE halves read(const view &m, int from_row, int from_col, int at) const
    {
        return {load(m, from_row, from_col + at, half - at),
                load(m, from_row, from_col + half + at, half - at)};
    }

    DEVICE void write(const view &m, int at, const halves &h) const
    {
        store(m, row, col + at, half - at, h.low);
        store(m, row, col + half + at, half - at, h.high);
    }
};

#define EACH_TEAM_PACK(at, h) for (int at = (int)threadIdx.x % TEAM * PACK; at < (h).half; at += TEAM * PACK)

DEVICE float dot(const halves &a, const halves &b)
{
    return ::dot(a.low, b.low) + ::dot(a.high, b.high);
}

/* The elementwise product a * scale * b. */
DEVICE halves times(halves a, const halves &b, float scale)
{
    EACH (i)
        a.low[i] = a.low[i] * scale * b.low[i], a.high[i] = a.high[i] * scale * b.high[i];
    return a;
}

/* `by` holds the cosines in `low` and the sines in `high`. `direction` is 1, or -1 for the inverse
 * rotation. */
DEVICE halves rotated(const halves &x, const halves &by, float direction)
{
    halves out;
    EACH (i) {
        float cosine = by.low[i], sine = direction * by.high[i];
        out.low[i] = x.low[i] * cosine - x.high[i] * sine;
        out.high[i] = x.high[i] * cosine + x.low[i] * sine;
    }
    return out;
}

DEVICE float inverse_rms(const head &h, const view &x, int dim, float epsilon)
{
    float squares = 0;
    EACH_TEAM_PACK (at, h) {
        halves in = h.read(x, h.row, h.col, at);
        squares += dot(in, in);
    }
    return rsqrtf(team_sum(squares) / dim + epsilon);
}

__global__ void __launch_bounds__(FLAT_THREADS)
    rope_kernel(view out, view x, view rope_table, const int *position, view weight, float epsilon)
{
    head h(x, rope_table.cols);
    float scale = weight.data ? inverse_rms(h, x, rope_table.cols, epsilon) : 1;
    EACH_TEAM_PACK (at, h) {
        halves in = h.read(x, h.row, h.col, at);
        if (weight.data)
            in = times(in, h.read(weight, 0, h.col, at), scale);
        h.write(out, at, rotated(in, h.read(rope_table, position[h.row], 0, at), 1));
    }
}

/* Rotates dout by the opposite angle, and then applies RMSNorm's backward pass (norm.cu has the formula). */
__global__ void __launch_bounds__(FLAT_THREADS)
    rope_backward_kernel(view dx, view dout, view x, view rope_table, const int *position, view weight,
                         float epsilon)
{
    head h(x, rope_table.cols);
    auto gradient = [&](int at) {
        halves g = rotated(h.read(dout, h.row, h.col, at), h.read(rope_table, position[h.row], 0, at), -1);
        return weight.data ? times(g, h.read(weight, 0, h.col, at), 1) : g;
    };
    if (!weight.data) {
        EACH_TEAM_PACK (at, h)
            h.write(dx, at, gradient(at));
        return;
    }
    float scale = inverse_rms(h, x, rope_table.cols, epsilon), gx_sum = 0;
    EACH_TEAM_PACK (at, h)
        gx_sum += dot(gradient(at), h.read(x, h.row, h.col, at));
    float projection = team_sum(gx_sum) / rope_table.cols * scale * scale;
    EACH_TEAM_PACK (at, h) {
        halves g = gradient(at), in = h.read(x, h.row, h.col, at);
        EACH (i) {
            g.low[i] = scale * (g.low[i] - in.low[i] * projection);
            g.high[i] = scale * (g.high[i] - in.high[i] * projection);
        }
        h.write(dx, at, g);
    }
}

grid team_grid(mat x, const rope_params *r)
{
    return {(int)CEIL_DIV((long)x.rows * (x.cols / r->rope_table.cols), FLAT_THREADS / TEAM), 1, FLAT_THREADS,
            0};
}

} // namespace chesspipe

void cuda_rope(backend *be, mat out, mat x, const rope_params *r)
{
    launch(be, "rope", rope_kernel, team_grid(x, r), out, x, r->rope_table, ints(r->position), r->weight,
           r->epsilon);
}

void cuda_rope_backward(backend *be, mat dx, mat dout, mat x, const rope_params *r)
{
    launch(be, "rope backward", rope_backward_kernel, team_grid(x, r), dx, dout, x, r->rope_table,
           ints(r->position), r->weight, r->epsilon);
}
