/* For checking a back end against plain loops: matrices with a twin of doubles on the host, and a margin that
 * shows overruns. */
#pragma once

#include <stdint.h>

#include "base/hash.h"
#include "base/memory.h"
#include "check.h"
#include "compute/cpu.h"

enum { MARGIN = 3, RIG_BYTES = 64 << 20 };
static const double untouched = 1024;

static struct {
    struct backend *be;
    struct arena device, host;
    struct rng rng;
    uint64_t results; /* a hash of every result's bits */
} rig;

struct twin {
    struct mat mat, whole;
    double *values;
    int rows, cols;
};

#define AT(twin, row, col) (twin).values[(long)(row) * (twin).cols + (col)]
#define OP(name, ...) rig.be->ops->name(rig.be, __VA_ARGS__)

static inline void *scratch(size_t count, size_t size)
{
    struct mat m = arena_mat(&rig.host, F32, 1, (int)CEIL_DIV(count * size, 4));
    if (rig.host.used > RIG_BYTES)
        die("the rig is too small");
    return memset(m.data, 0, count * size);
}

static inline int below(int bound)
{
    return (int)rng_below(&rig.rng, bound);
}

static inline enum dtype either_type(void)
{
    return below(2) ? BF16 : F32;
}

/* Ties go to even, which is rint's way. */
static inline double rounded(double x, enum dtype type)
{
    int exponent;
    double fraction = frexpf((float)x, &exponent);
    return type == BF16 ? ldexp(rint(fraction * 256), exponent - 8) : (float)x;
}

static inline void twin_upload(struct twin t)
{
    size_t count = (size_t)t.whole.rows * t.whole.cols, size = dtype_size(t.mat.type);
    char *bytes = scratch(count, size);
    for (size_t i = 0; i < count; i++) {
        long row = (long)i / t.whole.cols, col = (long)i % t.whole.cols;
        bool inside = row < t.rows && col < t.cols;
        float x = (float)(inside ? AT(t, row, col) = rounded(AT(t, row, col), t.mat.type) : untouched);
        memcpy(bytes + i * size, (char *)&x + sizeof x - size, size);
    }
    OP(upload, t.whole, bytes);
}

static inline struct twin random_twin(enum dtype type, int rows, int cols, double scale)
{
    struct mat whole = arena_mat(&rig.device, type, rows + 1, cols + MARGIN);
    struct twin t = {mat_cols(mat_rows(whole, 0, rows), 0, cols), whole,
                     scratch((size_t)rows * cols, sizeof(double)), rows, cols};
    for (long i = 0; i < (long)rows * cols; i++)
        t.values[i] = scale * (2 * rng_uniform(&rig.rng) - 1);
    twin_upload(t);
    return t;
}

static inline struct mat list_of(enum dtype type, const void *values, int count)
{
    struct mat list = arena_mat(&rig.device, type, 1, count);
    OP(upload, list, values);
    return list;
}

/* Does the device hold the twin's values, to `tolerance` of the largest and its own type's rounding? */
#define AGREES(twin, tolerance) agrees(twin, tolerance, #twin, __LINE__)
static inline bool agrees(struct twin t, double tolerance, const char *name, int line)
{
    size_t count = (size_t)t.whole.rows * t.whole.cols, size = dtype_size(t.mat.type);
    char *bytes = scratch(count, size);
    OP(download, bytes, t.whole);
    rig.results = hash_bytes(rig.results, bytes, count * size);
    double largest = 1e-2;
    for (long i = 0; i < (long)t.rows * t.cols; i++)
        largest = fmax(largest, fabs(t.values[i]));
    for (size_t i = 0; i < count; i++) {
        long row = (long)i / t.whole.cols, col = (long)i % t.whole.cols;
        bool inside = row < t.rows && col < t.cols;
        float got = 0;
        memcpy((char *)&got + sizeof got - size, bytes + i * size, size);
        double want = inside ? AT(t, row, col) : untouched;
        double slack = !inside ? 0 : tolerance * largest + (t.mat.type == BF16 ? fabs(want) / 256 : 0);
        if (!CHECK_THAT(fabs(got - want) <= slack,
                        "line %d, %s kernels: %s[%ld,%ld] of %d x %d is %.9g, not %.9g", line,
                        rig.be->kernels, name, row, col, t.rows, t.cols, got, want))
            return false;
    }
    return true;
}

static inline uint64_t run_cases(void (*one_case)(void), int cases, const char *kernels, int threads)
{
    struct error err = {0};
    rig.device.used = RIG_BYTES;
    REQUIRE((rig.be = cpu_open(kernels, threads, &err)) && backend_allocate(rig.be, &rig.device, &err), err);
    rig.host.base = xcalloc(RIG_BYTES, 1);
    rig.results = 0;
    for (int i = 0; i < cases && !checks_failed; i++) {
        rig.rng = (struct rng){i};
        rig.device.used = rig.host.used = 0;
        one_case();
    }
    free(rig.host.base);
    backend_release(rig.be, &rig.device);
    backend_close(rig.be);
    return rig.results;
}

/* Seeded cases on every path that this processor can run, and the same bits from one thread as from three. */
static inline void on_every_path(void (*one_case)(void), int cases)
{
    for (int i = 0; cpu_kernels(i); i++)
        CHECK(run_cases(one_case, cases, cpu_kernels(i), 1) == run_cases(one_case, cases, cpu_kernels(i), 3));
}

#define PROPERTY(name, cases)              \
    static void name##_case(void);         \
    static void name(void)                 \
    {                                      \
        on_every_path(name##_case, cases); \
    }                                      \
    static void name##_case(void)
