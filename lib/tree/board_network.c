#include "tree/board_network.h"

#include <string.h>

#include "base/memory.h"

/* The cache is direct-mapped, and takes 32 MiB when full. The few positions with more moves are not cached.
 */
enum { CACHE_ENTRIES = 1 << 17, MAX_CACHED_MOVES = 60 };

struct cached_evaluation {
    uint64_t key;
    struct wdl wdl;
    float logprobs[MAX_CACHED_MOVES];
};

bool board_network_check(const struct model *model, struct error *err)
{
    if (model->config.value_bins && !model->knows_values)
        return fail(
            err, "%s cannot search, because its value head is untrained; train it on records from sf-label",
            model->source.name);
    return model->knows_values ||
           fail(err,
                "%s cannot search, because it has no value head; " BUILTIN " and new board models have one",
                model->source.name);
}

static bool read_cache(const struct board_network *network, struct evaluation *e)
{
    uint64_t key = board_key(&e->board);
    const struct cached_evaluation *entry = &network->cache[key % CACHE_ENTRIES];
    if (entry->key != key || e->legal.count > MAX_CACHED_MOVES)
        return false;
    e->wdl = entry->wdl;
    memcpy(e->logprobs, entry->logprobs, e->legal.count * sizeof *e->logprobs);
    return true;
}

static void write_cache(struct board_network *network, const struct evaluation *e)
{
    uint64_t key = board_key(&e->board);
    struct cached_evaluation *entry = &network->cache[key % CACHE_ENTRIES];
    if (e->legal.count > MAX_CACHED_MOVES)
        return;
    entry->key = key, entry->wdl = e->wdl;
    memcpy(entry->logprobs, e->logprobs, e->legal.count * sizeof *e->logprobs);
}

static void make_room(struct board_network *network, int count)
{
    if (!network->cache)
        network->cache = xcalloc(CACHE_ENTRIES, sizeof *network->cache);
    if (count <= network->capacity)
        return;
    network->missed = xrealloc(network->missed, count, sizeof(struct evaluation *));
    network->requests = xrealloc(network->requests, count, sizeof *network->requests);
    while (network->capacity < count)
        network->requests[network->capacity++] = (struct inference_request){0};
}

bool board_network_evaluate(struct board_network *network, struct evaluation **list, int count,
                            struct error *err)
{
    int missed = 0;
    make_room(network, count);
    for (int i = 0; i < count; i++)
        if (!read_cache(network, list[i])) {
            board_request_encode(&network->requests[missed], &list[i]->board, &list[i]->legal);
            network->missed[missed++] = list[i];
        }
    if (!inference_score(network->inference, network->requests, missed, err))
        return false;
    for (int i = 0; i < missed; i++) {
        const struct inference_request *request = &network->requests[i];
        struct evaluation *e = network->missed[i];
        e->wdl = (struct wdl){request->value.win, request->value.loss};
        for (int move = 0; move < e->legal.count; move++)
            e->logprobs[move] = (float)request->logprobs[move];
        write_cache(network, e);
    }
    return true;
}

void board_network_free(struct board_network *network)
{
    for (int i = 0; i < network->capacity; i++)
        inference_request_free(&network->requests[i]);
    free(network->requests);
    free(network->missed);
    free(network->cache);
}
