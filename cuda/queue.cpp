#include "queue.h"

#include <algorithm>

enum {
    MIN_GRAPH_COMMANDS = 16, /* a shorter queue is as cheap to launch without a graph */
    MAX_GRAPHS = 32          /* the size of the LRU cache; a step's graph takes a few MiB */
};

/* Puts every queued command on the stream. For a profile, it records an event before each command and after
 * the last. */
static void issue_all(gpu *g, bool capturing)
{
    bool timed = g->launch_mode == LAUNCH_TIMED;
    unsigned flags = capturing ? cudaEventRecordExternal : cudaEventRecordDefault;
    for (size_t i = 0; i <= g->commands.size() && !g->failed(); i++) {
        if (timed)
            check(g, cudaEventRecordWithFlags(g->events[i], g->stream, flags), "timing");
        if (i < g->commands.size())
            g->commands[i].issue(g, &g->words[g->commands[i].first]);
    }
}

static void make_events(gpu *g)
{
    cudaEvent_t event = nullptr;
    while (g->events.size() <= g->commands.size() && check(g, cudaEventCreate(&event), "timing"))
        g->events.push_back(event);
}

/* Waits for the stream, and adds each command's time to the timer of its name. */
static void read_events(gpu *g)
{
    check(g, cudaStreamSynchronize(g->stream), "computing");
    for (size_t i = 0; i < g->commands.size() && !g->failed(); i++) {
        float milliseconds = 0;
        check(g, cudaEventElapsedTime(&milliseconds, g->events[i], g->events[i + 1]), "timing");
        const char *name = g->commands[i].name;
        timer *t = g->timers;
        while (t < g->timers + MAX_TIMERS - 1 && t->name && strcmp(t->name, name) != 0)
            t++;
        *t = {name, t->calls + 1, t->seconds + milliseconds / 1000};
    }
}

/* Captures the queue as a CUDA graph. On any error it returns null, turns graphs off and clears the error:
 * nothing has run yet, so the commands can still be launched separately. If the GPU itself has failed, the
 * next call will report that again. */
static cudaGraphExec_t capture(gpu *g)
{
    const char *doing = "making a graph";
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    if (check(g, cudaStreamBeginCapture(g->stream, cudaStreamCaptureModeThreadLocal), doing)) {
        issue_all(g, true);
        if (check(g, cudaStreamEndCapture(g->stream, &graph), doing) &&
            check(g, cudaGraphInstantiateWithFlags(&ready, graph, 0), doing))
            check(g, cudaGraphUpload(ready, g->stream), doing);
    }
    if (graph)
        cudaGraphDestroy(graph);
    if (!g->failed())
        return ready;
    if (ready)
        cudaGraphExecDestroy(ready);
    memcpy(g->no_graphs, g->backend.failure.message, sizeof g->no_graphs - 1);
    g->backend.failure.failed = false;
    cudaGetLastError();
    return nullptr;
}

static void evict_oldest_graph(gpu *g)
{
    if (g->graph_cache.back().graph)
        cudaGraphExecDestroy(g->graph_cache.back().graph); /* a running graph still finishes */
    g->graph_cache.pop_back();
}

/* Returns the queue's graph, or null the first time that this queue is seen. That first launch, without a
 * graph, also makes CUDA and cuBLAS load the code that the queue needs. */
static cudaGraphExec_t graph_of_queue(gpu *g)
{
    auto &all = g->graph_cache;
    auto known =
        std::find_if(all.begin(), all.end(), [&](const captured_graph &r) { return r.words == g->words; });
    if (known == all.end()) {
        if (all.size() == MAX_GRAPHS)
            evict_oldest_graph(g);
        all.push_front({g->words, nullptr});
        return nullptr;
    }
    all.splice(all.begin(), all, known);
    if (!known->graph && (known->graph = capture(g)))
        g->graphs++;
    return known->graph;
}

/* A profile leaves out a long queue's first launch, whose times would mostly measure launching and loading
 * code. */
static void launch_queue(gpu *g)
{
    bool worth_a_graph =
        g->launch_mode != LAUNCH_SINGLY && !*g->no_graphs && g->commands.size() >= MIN_GRAPH_COMMANDS;
    if (g->launch_mode == LAUNCH_TIMED)
        make_events(g);
    cudaGraphExec_t graph = worth_a_graph && !g->failed() ? graph_of_queue(g) : nullptr;
    if (*g->no_graphs)
        clear_graph_cache(g);
    if (graph) {
        g->replays += check(g, cudaGraphLaunch(graph, g->stream), "launching a graph");
    } else {
        issue_all(g, false);
        g->launches += (long)g->commands.size();
    }
    if (g->launch_mode == LAUNCH_TIMED && (graph || !worth_a_graph))
        read_events(g);
}

void flush(gpu *g)
{
    if (!g->commands.empty() && !g->failed())
        launch_queue(g);
    g->commands.clear();
    g->words.clear();
}

void clear_graph_cache(gpu *g)
{
    while (!g->graph_cache.empty())
        evict_oldest_graph(g);
}
