/* The CPU back end. kernels/ is compiled once for each instruction set, and one is chosen at run time. */
#pragma once

#include "compute/backend.h"

/* In bytes. Only the pages that are used become resident. */
enum { THREAD_SCRATCH = 2 << 20, SHARED_SCRATCH = 64 << 20 };

struct cpu {
    struct backend backend;
    char *scratch; /* the shared, then each thread's */
};

/* The kernels that this processor can run, the fastest first; NULL past the last. */
const char *cpu_kernels(int index);

/* `kernels` names one of those, or is NULL or empty for the fastest. */
struct backend *cpu_open(const char *kernels, int threads, struct error *err);
