/* The command queue, which turns repeated work into CUDA graphs.
 *
 * An operation does not launch its kernels. It serialises them and their arguments into a queue, which is
 * flushed at the next upload or download. A queue that is identical to an earlier one is captured as a CUDA
 * graph, and from then on is replayed with a single launch. The queue holds every size and address, so a
 * cached graph can never be stale.
 *
 * To make queues repeat, the transformer pads each pass to a multiple of 32 rows, or of a larger step that is
 * at most an eighth of its size (transformer/pass.h). The 32 most recently used queues are remembered. */
#pragma once

#include <cstring>
#include <tuple>

#include "gpu.h"

/* Launches the queued commands, without waiting for them. */
void flush(gpu *g);

/* Destroys all the cached graphs. */
void clear_graph_cache(gpu *g);

/* Appends a value to the queue's words. Its type must have no padding bytes, because their arbitrary contents
 * would make equal queues compare unequal. */
template <class T> void put(gpu *g, const T &value)
{
    size_t at = g->words.size();
    g->words.resize(at + CEIL_DIV(sizeof value, sizeof(word)));
    memcpy(&g->words[at], &value, sizeof value);
}

/* Reads back a value that `put` wrote, and advances `at`. */
template <class T> T take(const word *&at)
{
    T value;
    memcpy(static_cast<void *>(&value), at, sizeof value);
    at += CEIL_DIV(sizeof value, sizeof(word));
    return value;
}

/* Queues a command. When the queue is flushed, `issue` is called with the serialised arguments. */
template <class... A>
void enqueue(gpu *g, const char *name, void (*issue)(gpu *, const word *), const A &...arguments)
{
    put(g, issue);
    g->commands.push_back({issue, name, g->words.size()});
    (put(g, arguments), ...);
}

/* A launch configuration. `blocks` is gridDim.x, and `layers` is gridDim.y. */
struct grid {
    int blocks, layers, threads, shared_bytes;
};

template <class... P> void issue_kernel(gpu *g, const word *at)
{
    auto kernel = take<void (*)(P...)>(at);
    auto name = take<const char *>(at);
    auto size = take<grid>(at);
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(size.blocks, size.layers);
    config.blockDim = dim3(size.threads);
    config.dynamicSmemBytes = size.shared_bytes;
    config.stream = g->stream;
    auto call = [&](const P &...arguments) { return cudaLaunchKernelEx(&config, kernel, arguments...); };
    check(g, std::apply(call, std::tuple<P...>{take<P>(at)...}), name);
}

/* Queues a kernel, converting the arguments to its parameter types. An empty grid is skipped. `name` appears
 * in profiles and error messages. */
template <class... P, class... A>
void launch(backend *be, const char *name, void (*kernel)(P...), grid size, const A &...arguments)
{
    if (size.blocks && size.layers)
        enqueue(gpu_of(be), name, issue_kernel<P...>, kernel, name, size, P(arguments)...);
}
