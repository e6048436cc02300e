/* A GRU's gates. */
#include "compute/kernels/kernels.h"

struct thirds {
    vec reset, update, news;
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
        store(third(m, row, 2), i, t.news);
}

/* A sigmoid that never falls below 2^-86, and is cheaper for it. */
INLINE vec gate(vec x)
{
    vec tail = decay((vec)((uvec)x | 0x80000000) * (float)M_LOG2E);
    return choose(x < 0, tail, splat(1)) / (1 + tail);
}

INLINE struct thirds gates(struct thirds a, struct thirds b)
{
    vec reset = gate(a.reset + b.reset);
    return (struct thirds){reset, gate(a.update + b.update), 2 * gate(2 * (a.news + reset * b.news)) - 1};
}

void KERNEL(gru)(struct backend *be, struct mat out, struct mat a, struct mat first, struct mat b,
                 struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, a)) firstprivate(out, a, b, x)
    for (int input = 0; input < a.rows; input++)
        for (int n = ints(first)[input], end = ints(first)[input + 1]; n < end; n++)
            for (int i = 0; i < x.cols; i += LANES) {
                struct thirds g = gates(load_thirds(a, input, i), load_thirds(b, n, i));
                store(row_of(out, n), i, g.news + g.update * (load(row_of(x, n), i) - g.news));
            }
}

void KERNEL(gru_backward)(struct backend *be, struct mat a, struct mat first, struct mat b,
                          struct mat gradient, struct mat x)
{
#pragma omp parallel for num_threads(threads_for(be, a)) firstprivate(a, b, gradient, x)
    for (int input = 0; input < a.rows; input++)
        for (int i = 0; i < x.cols; i += LANES) {
            struct thirds shared = load_thirds(a, input, i), da = {0};
            for (int n = ints(first)[input], end = ints(first)[input + 1]; n < end; n++) {
                struct thirds own = load_thirds(b, n, i), g = gates(shared, own);
                vec d = load(row_of(gradient, n), i), dnews = d * (1 - g.update) * (1 - g.news * g.news);
                struct thirds db = {dnews * own.news * g.reset * (1 - g.reset),
                                    d * (load(row_of(x, n), i) - g.news) * g.update * (1 - g.update),
                                    dnews * g.reset};
                da.reset += db.reset, da.update += db.update, da.news += dnews;
                store_thirds(b, n, i, db);
                store(row_of(gradient, n), i, d * g.update);
            }
            store_thirds(a, input, i, da);
        }
}
