/* The CUDA back end, as the programs see it. Its code is cuda/, built as a library beside them and loaded
 * only when there is a driver, so that the same programs start anywhere. */
#pragma once

#include "compute/backend.h"

#define CARD_LIBRARY "libchesspipe-cuda.so"

/* CHESSPIPE_CUDA: replay graphs, launch each kernel by itself, or time each within its graph. */
#define LAUNCHING_WORDS "graphs|launches|profile"
enum launching { LAUNCH_GRAPHS, LAUNCH_SINGLY, LAUNCH_TIMED };

enum { MOST_TIMERS = 64 };
struct timer {
    const char *name;
    long calls;
    double seconds;
};

struct card {
    struct backend backend;
    enum launching launching;
    struct monitor *monitor;

    char bus[32];                /* its PCI address */
    int driver, runtime, cublas; /* versions, as CUDA numbers them */
    long launches;               /* of a kernel or product by itself */
    long graphs, replays;
    char no_graphs[160];              /* why one could not be made, after which all is launched singly */
    struct timer timers[MOST_TIMERS]; /* up to the first with no name */
};

/* All that the library exports. It refuses programs of another build, whose structs may differ. */
struct card *cuda_open(const char *build, enum launching launching, struct error *err);

/* The first visible card. The error is a clause that says why there is none to use. */
struct backend *card_open(struct error *err);
void card_close(struct backend *be);

/* Is there an NVIDIA card, usable or not, that CUDA_VISIBLE_DEVICES does not hide? */
bool card_present(void);
bool card_on_bus(const char *devices); /* a folder like /sys/bus/pci/devices */

void card_emit(const struct backend *be, struct str *facts); /* members of an open object */
