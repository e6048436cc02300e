/* Our matrix product beside OpenBLAS's, at Qwen3-0.6B's shapes and in both directions. Debian's OpenBLAS has
 * no BF16 product, so it is timed twice: widening the weights for each call, and on an FP32 copy kept beside
 * them. */
#include <cblas.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/progress.h"
#include "compute/backend.h"

enum { ROWS = 512, COPIES = 12, ROUNDS = 5 }; /* copies keep the weights out of the cache, as a model's are */
enum way { OURS, BLAS_WIDENING, BLAS_COPY, WAYS };

struct operands {
    struct mat x, x_ours, y, weights[COPIES], wide[COPIES];
};

static void lay_out(struct operands *o, struct arena *arena, enum dtype type, int outputs, int inputs,
                    bool forward)
{
    o->x = arena_mat(arena, F32, ROWS, forward ? inputs : outputs);
    o->x_ours = arena_mat(arena, type, ROWS, o->x.cols);
    o->y = arena_mat(arena, F32, ROWS, forward ? outputs : inputs);
    for (int i = 0; i < COPIES; i++) {
        o->weights[i] = arena_mat(arena, BF16, outputs, inputs);
        o->wide[i] = arena_mat(arena, F32, outputs, inputs);
    }
}

static void fill(struct backend *be, struct mat wide, struct mat copy)
{
    struct rng rng = {1};
    for (long i = 0; i < (long)wide.rows * wide.cols; i++)
        ((float *)wide.data)[i] = (float)rng_uniform(&rng) - 0.5f;
    be->ops->copy(be, &(struct transfer){copy, wide}, 1);
}

static double gflops(struct backend *be, const struct operands *o, enum way way, bool forward)
{
    double least = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double began = clock_seconds();
        for (int i = 0; i < COPIES; i++) {
            struct mat weight = o->weights[i], wide = o->wide[way == BLAS_COPY ? i : 0];
            if (way == BLAS_WIDENING)
                be->ops->copy(be, &(struct transfer){wide, weight}, 1);
            if (way == OURS)
                be->ops->matmul(be, o->y, NO_MAT, 1,
                                &(struct product){o->x_ours, forward ? mat_t(weight) : weight}, 1);
            else
                cblas_sgemm(CblasRowMajor, CblasNoTrans, forward ? CblasTrans : CblasNoTrans, ROWS, o->y.cols,
                            o->x.cols, 1, o->x.data, o->x.cols, wide.data, wide.cols, 0, o->y.data,
                            o->y.cols);
        }
        least = fmin(least, clock_seconds() - began);
    }
    return 2e-9 * COPIES * ROWS * o->x.cols * o->y.cols / least;
}

static void compare(struct backend *be, const char *name, int outputs, int inputs, bool forward)
{
    struct operands o;
    struct arena arena = {0};
    struct error err = {0};
    lay_out(&o, &arena, be->faster, outputs, inputs, forward);
    if (!backend_allocate(be, &arena, &err))
        die("%s", err.message);
    lay_out(&o, &arena, be->faster, outputs, inputs, forward);
    fill(be, o.x, o.x_ours);
    for (int i = 0; i < COPIES; i++)
        fill(be, o.wide[i], o.weights[i]);
    double rates[WAYS];
    for (enum way way = 0; way < WAYS; way++)
        rates[way] = gflops(be, &o, way, forward);
    printf("%-9s%-9s%6.0f%10.0f (%.2fx)%10.0f (%.2fx)\n", name, forward ? "forward" : "backward", rates[OURS],
           rates[BLAS_WIDENING], rates[OURS] / rates[BLAS_WIDENING], rates[BLAS_COPY],
           rates[OURS] / rates[BLAS_COPY]);
    backend_release(be, &arena);
}

int main(void)
{
    struct error err = {0};
    program_name = "matmul";
    struct backend *be = backend_open(DEVICE_CPU, UNUSABLE_CARD_NOTED, 0, &err);
    if (!be)
        die("%s", err.message);
    backend_announce(be, be->faster);
    note("beside %s", openblas_get_config());
    printf("%-18s%6s%18s%18s\n", "GFLOP/s", "ours", "BLAS, widening", "BLAS, FP32 copy");
    for (int forward = 1; forward >= 0; forward--) {
        compare(be, "q, k, v", 4096, 1024, forward);
        compare(be, "o", 1024, 2048, forward);
        compare(be, "gate, up", 6144, 1024, forward);
        compare(be, "down", 1024, 3072, forward);
    }
    backend_close(be);
    return 0;
}
