/* The CPU back end. The Makefile compiles kernels/ once for each instruction set. Each result is a "kernel
 * path", such as "avx2", and cpu_open picks a path at run time. */
#pragma once

#include "compute/backend.h"

/* The kernels' scratch memory, in bytes. Only the pages that are used become resident. */
enum { THREAD_SCRATCH = 2 << 20, SHARED_SCRATCH = 64 << 20 };

struct cpu {
    struct backend backend;
    char *scratch; /* SHARED_SCRATCH bytes, then THREAD_SCRATCH bytes for each thread */
};

/* The name of a kernel path that this processor can run. Index 0 is the fastest. Returns NULL past the
 * last. */
const char *cpu_kernels(int index);

/* Opens the kernel path named `kernels`, or the fastest path if `kernels` is NULL or empty. Returns NULL on
 * failure. Close the result with backend_close. */
struct backend *cpu_open(const char *kernels, int threads, struct error *err);
