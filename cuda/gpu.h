/* The back end's state, and its operations; compute/ops.h says what each does. */
#pragma once

#include <cstdint>
#include <list>
#include <vector>

#include <cublas_v2.h>
#include <cuda_runtime.h>

extern "C" {
#include "base/memory.h"
#include "compute/gpu_backend.h"
}

using word = uint64_t;
struct gpu;

/* A kernel or a product, held back in the queue. Its arguments are words[first...]. */
struct command {
    void (*issue)(gpu *g, const word *arguments);
    const char *name;
    size_t first;
};

struct captured_graph {
    std::vector<word> words;
    cudaGraphExec_t graph; /* null until they have come twice */
};

enum : size_t {
    CUBLAS_BYTES = 32 << 20,  /* what its manual advises for the newest cards */
    SCRATCH_BYTES = 16 << 20, /* for any one operation */
    STAGING_BYTES = 16 << 20,
    SPARE_BYTES = 256 << 20,
};

struct gpu : gpu_backend {
    cudaStream_t stream; /* the only one */
    cublasHandle_t blas;
    char *workspace; /* cuBLAS's, then the scratch */
    char *staging;   /* pinned host memory, through which an upload need not wait */
    size_t staged;

    std::vector<command> commands;
    std::vector<word> words;
    std::list<captured_graph> recordings; /* the latest first */
    std::vector<cudaEvent_t> events;

    bool failed() const
    {
        return backend.failure.failed;
    }

    void *scratch() const
    {
        return workspace + CUBLAS_BYTES;
    }
};

inline gpu *gpu_of(backend *be)
{
    return static_cast<gpu *>(reinterpret_cast<gpu_backend *>(be));
}

/* Each keeps a first failure in backend.failure, and says whether all is still well. */
bool check(gpu *g, cudaError_t status, const char *doing);
bool check(gpu *g, cublasStatus_t status, const char *doing);

/* Does the library have code that this card can run? */
cudaError_t find_kernels();

#define DECLARE(name) extern "C" __typeof__(*ops().name) cuda_##name;
EACH_OPERATION(DECLARE)
#undef DECLARE
