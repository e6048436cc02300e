/* A back end: a device's memory, and the operations on it. One thread uses it at a time. */
#pragma once

#include "base/str.h"
#include "compute/ops.h"

#define DEVICE_WORDS "cpu|cuda"
enum device { DEVICE_CPU, DEVICE_CUDA };

struct backend {
    const struct ops *ops;
    enum device device;
    char processor[64];  /* the chip's own name */
    const char *kernels; /* which code runs on it */
    enum dtype faster;   /* of the two precisions */
    int threads;
    size_t allocated; /* bytes, now */

    void *(*allocate)(size_t bytes); /* zeroed, or NULL */
    void (*release)(void *memory, size_t bytes);
    size_t (*available)(void);
    size_t (*peak)(void);
    void (*close)(struct backend *be);
};

/* A negative `device` takes the best one there is; 0 threads, one a processor. */
struct backend *backend_open(int device, int threads, struct error *err);
void backend_close(struct backend *be);

/* Gives `arena` as many zeroed bytes as it has counted, and rewinds it to be laid out again. */
bool backend_allocate(struct backend *be, struct arena *arena, struct error *err);
void backend_release(struct backend *be, struct arena *arena);

/* The most that may be allocated in all: what was asked for, or if that is 0, what the device has. */
size_t backend_limit(const struct backend *be, size_t asked);

/* A note on stderr, and the manifest's "device". */
void backend_announce(const struct backend *be, enum dtype precision);
void backend_emit(const struct backend *be, enum dtype precision, struct str *facts);
