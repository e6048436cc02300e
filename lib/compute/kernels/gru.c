/* The gates of a GRU cell, forward and backward, for N inputs and S states of D elements. The threads divide
 * the inputs, so one thread sums an input's gradient over all the states that share it. The backward pass
 * recomputes the gates. */
#include "compute/kernels/kernels.h"

/* One vector from each third of a row of a or b. */
struct thirds {
    vec reset, update, candidate;
};

INLINE struct row third(struct mat m, long row, int which)
{
    return row_part(m, row, which * (m.cols / 3), m.cols / 3);
}

INLINE struct thirds load_thirds(struct mat m, long row, long i)
{
    return (struct thirds){load(third(m, row, 0), i), load(third(m, row, 1), i), load(third(m, row, 2), i)};
}

INLINE void store_thirds(struct mat m, long row, long i, struct thirds t)
{
    store(third(m, row, 0), i, t.reset), store(third(m, row, 1), i, t.update),
        store(third(m, row, 2), i, t.candidate);
}

/* A cheaper sigmoid, whose result never falls below 2^-86. */
INLINE vec fast_sigmoid(vec x)
{
    vec tail = fast_exp2((vec)((uvec)x | 0x80000000) * (float)M_LOG2E);
    return vec_select(x < 0, tail, splat(1)) / (1 + tail);
}

/* The candidate uses tanh(x) = 2 * sigmoid(2x) - 1. */
INLINE struct thirds gates(struct thirds a, struct thirds b)
{
    vec reset = fast_sigmoid(a.reset + b.reset);
    return (struct thirds){reset, fast_sigmoid(a.update + b.update),
                           2 * fast_sigmoid(2 * (a.candidate + reset * b.candidate)) - 1};
}

void KERNEL(gru)(struct backend *be, struct mat out, struct mat a, struct mat first, struct mat b,
                 struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, a)) firstprivate(out, a, b, x)
    for (int input = 0; input < a.rows; input++)
        for (int n = ints(first)[input], end = ints(first)[input + 1]; n < end; n++)
            for (int i = 0; i < x.cols; i += LANES) {
                struct thirds g = gates(load_thirds(a, input, i), load_thirds(b, n, i));
                store(row_of(out, n), i, g.candidate + g.update * (load(row_of(x, n), i) - g.candidate));
            }
}

void KERNEL(gru_backward)(struct backend *be, struct mat a, struct mat first, struct mat b,
                          struct mat gradient, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, a)) firstprivate(a, b, gradient, x)
    for (int input = 0; input < a.rows; input++)
        for (int i = 0; i < x.cols; i += LANES) {
            struct thirds from_input = load_thirds(a, input, i), da = {0};
            for (int n = ints(first)[input], end = ints(first)[input + 1]; n < end; n++) {
                struct thirds from_state = load_thirds(b, n, i), g = gates(from_input, from_state);
                vec d = load(row_of(gradient, n), i),
                    dcandidate = d * (1 - g.update) * (1 - g.candidate * g.candidate);
                struct thirds db = {dcandidate * from_state.candidate * g.reset * (1 - g.reset),
                                    d * (load(row_of(x, n), i) - g.candidate) * g.update * (1 - g.update),
                                    dcandidate * g.reset};
                da.reset += db.reset, da.update += db.update, da.candidate += dcandidate;
                store_thirds(b, n, i, db);
                store(row_of(gradient, n), i, d * g.update);
            }
            store_thirds(a, input, i, da);
        }
}
