/* A card on the CPU, for the tests. It is as unhelpful as the rules allow, and a broken rule ends the
 * program.
 *
 * - Nothing in a stream runs until something waits for it.
 * - Device memory begins as NaNs, faults when the host touches it, and has AddressSanitizer's fences at both
 * ends.
 * - A warp runs as far ahead of the others as barriers let it, and the order of blocks, warps and lanes keeps
 * turning.
 *
 * EMULATED_CARD is the compute capability (8.6), EMULATED_FREE the MiB that it reports (8192), and
 * EMULATED_ROOM the KiB that it really gives. EMULATED_FAULT is old-driver, no-card, no-graphs, no-capture,
 * other-order, or the number of the wait at which it fails. EMULATED_TRACE names a file that gets a line for
 * each allocation, copy, launch and wait. */
#pragma once

#include <cuda_runtime.h>

using work = std::function<void()>;

void require(bool rule, const char *format, ...) __attribute__((format(printf, 2, 3)));
void trace(const char *event);
double setting(const char *name, double otherwise);
bool faulty(const char *fault);
double capability();

/* memory.cpp */
void require_device(const void *memory, size_t bytes, const char *what);
bool is_pinned(const void *memory);
bool is_host_pointer(uint64_t word);
void open_device_memory(bool open);

/* stream.cpp */
void submit(cudaStream_t stream, const char *event, const work &task);
void require_no_capture(const char *what);
void drain();
bool capturing();
cudaError_t stream_failure();

/* threads.cpp */
void run_grid(const cudaLaunchConfig_t &config, const work &thread);
