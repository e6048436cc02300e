/* Microbenchmarks for the benchmark scripts: the CPU's peak arithmetic, its memory bandwidth, and our matmul
 * against OpenBLAS. The first output line describes the machine in JSON. After that, each line of stdin is a
 * job, and is answered with a time in seconds:
 *
 *   peak PRECISION                              one GFLOP that stays in the registers
 *   read                                        reading one GB of memory
 *   ours|blas PRECISION OUTPUTS INPUTS FORWARD  one product of 512 rows with a BF16 weight
 *
 * Debian's OpenBLAS has no BF16 product, so it gets an FP32 weight. This file is compiled with -march=native,
 * so that the peak is that of the machine which builds it. */
#include <cblas.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/progress.h"
#include "compute/backend.h"
#include "compute/kernels/simd.h"

enum { ROWS = 512, COPIES = 12 }; /* cycling through copies keeps the weights out of the cache */
enum { SUMS = 12, ITERATIONS = 1 << 24, READ_BYTES = 1 << 30, STREAMS = 8 };

static volatile float sink;

/* Runs SUMS independent chains of multiply-adds, enough to hide their latency. */
INLINE void multiply_add_loop(bool pairs)
{
    vec sums[SUMS], factor = splat(sink);
    for (int i = 0; i < SUMS; i++)
        sums[i] = splat(sink);
    for (long iteration = 0; iteration < ITERATIONS; iteration++) {
        UNROLLED
        for (int i = 0; i < SUMS; i++)
            sums[i] = pairs ? add_pair_products(sums[i], factor, factor) : sums[i] * factor + factor;
    }
    for (int i = 0; i < SUMS; i++)
        sink = 0 * (float)((ivec)sums[i])[0];
}

static double peak_seconds(struct backend *be, enum dtype type)
{
    double began = clock_seconds();
#pragma omp parallel num_threads(be->threads)
    type == BF16 ? multiply_add_loop(true) : multiply_add_loop(false);
    return (clock_seconds() - began) /
           (1e-9 * be->threads * ITERATIONS * SUMS * LANES * (type == BF16 ? 4 : 2));
}

/* A core reads memory faster from several sequential streams than from one. */
static double read_seconds(struct backend *be, const vec *memory)
{
    long length = READ_BYTES / sizeof(vec) / STREAMS;
    double began = clock_seconds();
#pragma omp parallel num_threads(be->threads)
    {
        vec sums[STREAMS] = {0};
#pragma omp for
        for (long i = 0; i < length; i++) {
            UNROLLED
            for (int s = 0; s < STREAMS; s++)
                sums[s] += memory[s * length + i];
        }
        for (int s = 0; s < STREAMS; s++)
            sink = lane_sum(sums[s]);
    }
    return (clock_seconds() - began) / (1e-9 * READ_BYTES);
}

/* Takes the operands from `arena`, whose random bits are ordinary numbers whether read as F32 or as BF16. */
static double product_seconds(struct backend *be, struct arena arena, bool ours, enum dtype type, int outputs,
                              int inputs, bool forward)
{
    static struct arena results = {.used = ROWS * 8192 * sizeof(float)};
    struct error err = {0};
    if (!results.base && !backend_allocate(be, &results, &err))
        die("%s", err.message);
    struct mat x = arena_mat(&arena, type, ROWS, forward ? inputs : outputs);
    struct mat y = mat_over(results.base, type, ROWS, forward ? outputs : inputs);
    double began = clock_seconds();
    for (int i = 0; i < COPIES; i++) {
        struct mat w = arena_mat(&arena, ours ? BF16 : F32, outputs, inputs);
        if (ours)
            be->ops->matmul(be, y, NO_MAT, 1, &(struct product){x, forward ? mat_t(w) : w}, 1);
        else
            cblas_sgemm(CblasRowMajor, CblasNoTrans, forward ? CblasTrans : CblasNoTrans, ROWS, y.cols,
                        x.cols, 1, x.data, x.cols, w.data, w.cols, 0, y.data, y.cols);
    }
    return (clock_seconds() - began) / COPIES;
}

int main(void)
{
    struct error err = {0};
    struct arena arena = {.used = READ_BYTES};
    program_name = "machine";
    struct backend *be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, 0, &err);
    if (!be || !backend_allocate(be, &arena, &err))
        die("%s", err.message);
    struct rng rng = {1};
    for (size_t i = 0; i < READ_BYTES / sizeof(uint32_t); i++)
        ((uint32_t *)arena.base)[i] = (rng_next(&rng) & 0x81ff81ff) | 0x3c003c00;

    printf("{\"processor\":\"%s\",\"kernels\":\"%s\",\"threads\":%d,\"precision\":\"%s\",\"blas\":\"%s\"}\n",
           be->processor, be->kernels, be->threads, be->faster_precision == BF16 ? "bf16" : "fp32",
           openblas_get_config());
    for (char line[80], job[8], precision[8]; fflush(stdout), fgets(line, sizeof line, stdin);) {
        int outputs, inputs, forward;
        int words = sscanf(line, "%7s %7s %d %d %d", job, precision, &outputs, &inputs, &forward);
        enum dtype type = words > 1 && !strcmp(precision, "bf16") ? BF16 : F32;
        double seconds =
            words == 5   ? product_seconds(be, arena, !strcmp(job, "ours"), type, outputs, inputs, forward)
            : words == 2 ? peak_seconds(be, type)
                         : read_seconds(be, (const vec *)arena.base);
        printf("%.9g\n", seconds);
    }
    backend_close(be);
    return 0;
}
