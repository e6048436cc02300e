/* A back end: a device's memory, and the operations on it. One thread uses it at a time, except that up to
 * `threads` may upload at once. */
#pragma once

#include "base/str.h"
#include "compute/ops.h"

#define DEVICE_WORDS "cpu|cuda"
enum device { DEVICE_CPU, DEVICE_CUDA };

struct backend {
    const struct ops *ops;
    enum device device;
    char processor[64]; /* the chip's own name */
    char kernels[32];   /* which code runs on it: all that decides the last bits */
    int row_gap;        /* bytes that spread rows which lie a multiple of 1 KiB apart over a cache's sets */
    enum dtype faster;  /* of the two precisions */
    bool lacks_bf16;    /* no product may have its a in BF16 */
    bool replays;       /* a run of operations is cheaper if the same one, to the address, has come before */
    int threads;
    size_t allocated, peak_allocated; /* bytes */
    struct error failure;             /* the device's first; after it nothing more is run */

    void *(*allocate)(struct backend *be, size_t bytes); /* zeroed, or NULL */
    void (*release)(struct backend *be, void *memory, size_t bytes);
    size_t (*available)(struct backend *be);
    void (*close)(struct backend *be);
};

/* A negative `device` takes a card if there is a usable one, else the CPU; 0 threads, one a processor. Long
 * work should not fall back to the CPU unasked when there is a card that it cannot use. */
enum gpu_fallback { GPU_FALLBACK_ALLOWED, GPU_FALLBACK_REFUSED };
struct backend *backend_open(int device, enum gpu_fallback unusable, int threads, struct error *err);
void backend_close(struct backend *be);

/* The precision that was asked for if the device has it, or for a negative one the faster. */
enum dtype backend_precision(const struct backend *be, int asked);

/* Gives `arena` as many zeroed bytes as it has counted, and rewinds it to be laid out again. */
bool backend_allocate(struct backend *be, struct arena *arena, struct error *err);
void backend_release(struct backend *be, struct arena *arena);

/* For when the least that a job needs was refused: adds what to do about it, or if the device has failed, and
 * so seems to have no memory, says that instead. Returns false. */
bool backend_too_small(const struct backend *be, struct error *err);

/* The most that may be allocated in all: what was asked for, or if that is 0, what is free less 512 MiB. */
size_t backend_limit(struct backend *be, size_t asked);

/* The most that has been allocated on a card, or resident on the CPU. */
size_t backend_peak(const struct backend *be);

/* A note on stderr, and the manifest's "device". */
void backend_announce(const struct backend *be, enum dtype precision);
void backend_emit(const struct backend *be, enum dtype precision, struct str *facts);
