/* The CUDA back end, as the programs see it. Its code is cuda/, built as a library beside them and loaded
 * only when there is a driver, so that the same programs start anywhere. */
#pragma once

#include "compute/backend.h"

#define GPU_LIBRARY "libchesspipe-cuda.so"

/* CHESSPIPE_CUDA: replay graphs, launch each kernel by itself, or time each within its graph. */
#define LAUNCH_MODE_WORDS "graphs|launches|profile"
enum launch_mode { LAUNCH_GRAPHS, LAUNCH_SINGLY, LAUNCH_TIMED };

enum { MAX_TIMERS = 64 };
struct timer {
    const char *name;
    long calls;
    double seconds;
};

struct gpu_backend {
    struct backend backend;
    enum launch_mode launch_mode;
    struct monitor *monitor;

    char bus[32];                /* its PCI address */
    int driver, runtime, cublas; /* versions, as CUDA numbers them */
    long launches;               /* of a kernel or product by itself */
    long graphs, replays;
    char no_graphs[160];             /* why one could not be made, after which all is launched singly */
    struct timer timers[MAX_TIMERS]; /* up to the first with no name */
};

/* All that the library exports. It refuses programs of another build, whose structs may differ. */
struct gpu_backend *cuda_open(const char *build, enum launch_mode launch_mode, struct error *err);

/* The first visible card. The error is a clause that says why there is none to use. */
struct backend *gpu_backend_open(struct error *err);
void gpu_backend_close(struct backend *be);

/* Is there an NVIDIA card, usable or not, that CUDA_VISIBLE_DEVICES does not hide? */
bool gpu_present(void);
bool gpu_on_bus(const char *devices); /* a folder like /sys/bus/pci/devices */

void gpu_backend_emit(const struct backend *be, struct str *facts); /* members of an open object */
