#include "harness.h"

#include "compute/formulas.h"

static const double untouched = 1024;

struct rig rig;

static struct {
    bool aligned; /* rows are 16 bytes apart, as the fast paths want them */
    struct results *got;
    const struct results *peer;
    void **blocks;
    struct arena *arenas;
    size_t block_count, block_capacity, arena_count, arena_capacity;
} now;

void *scratch(size_t count, size_t size)
{
    RESERVE(now.blocks, now.block_capacity, now.block_count + 1);
    return now.blocks[now.block_count++] = xcalloc(count, size);
}

/* An allocation of its own, so that a sanitizer sees where it ends. */
struct mat on_device(enum dtype type, int rows, int cols)
{
    struct error err = {0};
    struct arena arena = {.used = mat_bytes(mat_over(NULL, type, rows, cols))};
    REQUIRE(backend_allocate(rig.be, &arena, &err), err);
    RESERVE(now.arenas, now.arena_capacity, now.arena_count + 1);
    now.arenas[now.arena_count++] = arena;
    return mat_over(arena.base, type, rows, cols);
}

void rig_run(void (*one_case)(void), uint64_t seed, struct results *got, const struct results *peer)
{
    rig.rng = (struct rng){seed};
    now.aligned = below(2) || rig.real;
    now.got = got, now.peer = peer;
    got->count = 0;
    one_case();
    while (now.block_count)
        free(now.blocks[--now.block_count]);
    while (now.arena_count)
        backend_release(rig.be, &now.arenas[--now.arena_count]);
}

int below(int bound)
{
    return (int)rng_below(&rig.rng, bound);
}

int sized(int awkward_bound, int real)
{
    return rig.real ? real : 1 + below(below(4) ? MIN(40, awkward_bound) : awkward_bound);
}

enum dtype either_type(void)
{
    return below(2) || rig.real ? BF16 : F32;
}

/* BF16 has 8 bits. Ties go to even, which is rint's way. */
double rounded(double x, enum dtype type)
{
    if (type == F32)
        return (float)x;
    int exponent;
    float fraction = frexpf((float)x, &exponent);
    return ldexpf(rintf(fraction * 256), exponent - 8);
}

void twin_upload(struct dx_cast t)
{
    size_t size = dtype_size(t.mat.type);
    char *bytes = xcalloc(mat_bytes(t.whole), 1), *at = bytes;
    for (int row = 0; row < t.whole.rows; row++)
        for (int col = 0; col < t.whole.cols; col++, at += size) {
            bool inside = row < t.rows && col < t.cols;
            float x = (float)(inside ? AT(t, row, col) = rounded(AT(t, row, col), t.mat.type) : untouched);
            size == 2 ? memcpy(at, (char *)&x + 2, 2) : memcpy(at, &x, 4);
        }
    OP(upload, t.whole, bytes);
    free(bytes);
}

struct dx_cast random_twin(enum dtype type, int rows, int cols, double scale)
{
    struct mat whole = on_device(type, rows + 1, now.aligned ? cols / 8 * 8 + 8 : cols + 3);
    struct dx_cast t = {mat_cols(mat_rows(whole, 0, rows), 0, cols),
                        whole,
                        scratch((size_t)rows * cols, sizeof(double)),
                        rows,
                        cols,
                        NULL};
    for (long i = 0; i < (long)rows * cols; i++)
        t.values[i] = scale * (2 * rng_uniform(&rig.rng) - 1);
    twin_upload(t);
    return t;
}

/* Makes an output the same memory as an input. */
void in_place(struct dx_cast *out, struct dx_cast in)
{
    out->mat = in.mat, out->whole = in.whole;
}

/* The first is the longest. */
int *draw_runs(int count, int longest, int start)
{
    int *first = scratch(count + 1, sizeof(int));
    first[0] = start;
    for (int i = 0; i < count; i++)
        first[i + 1] = first[i] + (i ? 1 + below(longest) : longest);
    return first;
}

struct mat list_of(enum dtype type, const void *values, int count)
{
    struct mat list = on_device(type, 1, count);
    OP(upload, list, values);
    return list;
}

void fetch(void *host, struct mat from)
{
    struct error err = {0};
    REQUIRE(OP(download, host, from, &err), err);
}

struct random_dropout random_dropout(float rate)
{
    uint32_t seed = (uint32_t)rng_below(&rig.rng, 1L << 32);
    return (struct random_dropout){{rate > 0 ? list_of(I32, &seed, 1) : NO_MAT, below(30), rate}, seed};
}

double dropout_gain(const struct random_dropout *d, int row, int col)
{
    bool kept = scrambled(dropout_row(d->seed, d->op.site, row) + col) >= d->op.rate * 0x1p32;
    return kept / (1.0 - d->op.rate);
}

bool agrees(struct dx_cast t, double tolerance, const char *name, const char *file, int line)
{
    size_t size = dtype_size(t.mat.type);
    char *at = scratch(mat_bytes(t.whole), 1);
    fetch(at, t.whole);
    RESERVE(now.got->values, now.got->capacity, now.got->count + mat_bytes(t.whole) / size);
    double largest = 1e-2;
    for (long i = 0; i < (long)t.rows * t.cols; i++)
        largest = fmax(largest, fabs(t.values[i]));

    for (int row = 0; row < t.whole.rows; row++)
        for (int col = 0; col < t.whole.cols; col++, at += size) {
            float got = 0;
            size == 2 ? memcpy((char *)&got + 2, at, 2) : memcpy(&got, at, 4);
            bool inside = row < t.rows && col < t.cols;
            double want = inside ? AT(t, row, col) : untouched, slack = 0;
            if (inside)
                slack = tolerance * largest + (size == 2 ? fabs(want) / 256 : 0) +
                        (t.slack ? t.slack[(long)row * t.cols + col] : 0);
            struct result peer = {now.peer ? NAN : got, 0};
            if (now.peer && now.got->count < now.peer->count)
                peer = now.peer->values[now.got->count];
            now.got->values[now.got->count++] = (struct result){got, (float)slack};
            if (!CHECK_THAT(
                    fabs(got - want) <= slack && fabsf(got - peer.value) <= slack + peer.slack,
                    "%s:%d, %s: %s[%d,%d] of %d x %d is %.9g; plain loops give %.9g, and the CPU %.9g", file,
                    line, rig.be->kernels, name, row, col, t.rows, t.cols, got, want, peer.value))
                return false;
        }
    return true;
}
