/* Operations do not launch their work: they queue it, until something must be uploaded or downloaded. A queue
 * that has come before, word for word, is then launched as one CUDA graph. The words hold every size and
 * address, so a graph can never be stale; the model pads its passes to a few sizes so that they do come
 * again. */
#pragma once

#include <cstring>
#include <tuple>

#include "gpu.h"

/* Launches what is queued, and does not wait for it. */
void flush(gpu *g);

void forget_recordings(gpu *g);

/* An argument must have no padding bytes, whose chance values would make every queue a new one. */
template <class T> void put(gpu *g, const T &value)
{
    size_t at = g->words.size();
    g->words.resize(at + CEIL_DIV(sizeof value, sizeof(word)));
    memcpy(&g->words[at], &value, sizeof value);
}

template <class T> T take(const word *&at)
{
    T value;
    memcpy(static_cast<void *>(&value), at, sizeof value);
    at += CEIL_DIV(sizeof value, sizeof(word));
    return value;
}

template <class... A>
void enqueue(gpu *g, const char *name, void (*issue)(gpu *, const word *), const A &...arguments)
{
    put(g, issue);
    g->commands.push_back({issue, name, g->words.size()});
    (put(g, arguments), ...);
}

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

/* Queues a kernel, with its arguments converted to its parameters' types. */
template <class... P, class... A>
void launch(backend *be, const char *name, void (*kernel)(P...), grid size, const A &...arguments)
{
    if (size.blocks && size.layers)
        enqueue(gpu_of(be), name, issue_kernel<P...>, kernel, name, size, P(arguments)...);
}
