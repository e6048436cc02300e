#include "players/search_selection.h"

#include "base/memory.h"
#include "chess/notation.h"

static long node_limit(const struct searcher *searcher, const struct request *request)
{
    return request->control && request->control->nodes ? request->control->nodes : searcher->nodes;
}

static void begin(struct searcher *searcher, struct batched_search *search, const struct request *request)
{
    const struct search_control *control = request->control;
    batched_search_begin(search, &request->board, request->game, control ? control->allowed : NULL,
                         node_limit(searcher, request));
    if (control)
        searcher->network.inference->max_replicas = control->threads;
}

/* Tells the request's control, if it has one, how the search stands. */
static bool goes_on(const struct searcher *searcher, const struct batched_search *search,
                    const struct request *request, bool samples)
{
    struct search_report report = batched_search_report(search);
    bool finished = batched_search_is_finished(search);
    if (!request->control)
        return !finished &&
               (samples || lead_can_be_caught(report.lead, (double)(searcher->nodes - search->nodes)));
    return request->control->on_report(request->control->context, &report) && !finished;
}

static void write_reply(const struct batched_search *search, struct sampling sampling, struct reply *reply)
{
    struct search_report report = batched_search_report(search);
    str_clear(&reply->text);
    str_puts(&reply->text,
             uci_of(sampling.temperature > 0 ? batched_search_sample(search, sampling) : *report.pv).text);
    reply->has_value = reply->evaluated = true;
    reply->value = report.value;
    reply->eval_cp = report.score_cp;
    reply->expansions = search->tree.expansions;
}

/* A slot whose search has ended takes the next request. All the trees together keep within the memory of one
 * search of MAX_SEARCH_NODES. */
bool searcher_answer(struct searcher *searcher, struct request **requests, int count, struct error *err)
{
    struct request *running[MAX_SEARCHES] = {0};
    struct evaluation *batch[MAX_SEARCHES * MAX_SEARCH_BATCH];
    int slots = (int)MIN(MAX_SEARCHES, MAX_SEARCH_NODES / searcher->nodes);
    for (int begun = 0, ended = 0; ended < count;) {
        int batch_size = 0;
        for (int i = 0; i < slots; i++) {
            struct batched_search *search = &searcher->searches[i];
            if (!running[i] && begun < count)
                begin(searcher, search, running[i] = requests[begun++]);
            if (!running[i])
                continue;
            batched_search_select(search);
            for (int leaf = 0; leaf < search->wanted_count; leaf++)
                batch[batch_size++] = search->wanted[leaf];
        }
        if (!board_network_evaluate(&searcher->network, batch, batch_size, err))
            return false;
        for (int i = 0; i < slots; i++) {
            if (!running[i])
                continue;
            struct batched_search *search = &searcher->searches[i];
            struct sampling sampling = searcher->sampling_for(searcher->context, running[i]);
            batched_search_back_up(search);
            if (goes_on(searcher, search, running[i], sampling.temperature > 0))
                continue;
            write_reply(search, sampling, &running[i]->reply);
            running[i] = NULL;
            ended++;
        }
    }
    return true;
}

void searcher_free(struct searcher *searcher)
{
    for (int i = 0; i < MAX_SEARCHES; i++)
        batched_search_free(&searcher->searches[i]);
    board_network_free(&searcher->network);
}
