#include "engine/search_stage.h"

#include "stream/stage.h"

struct callback {
    record_search *search;
    void *context;
};

static bool search_batch(void *context, int worker, struct record **records, int count, struct error *err)
{
    const struct callback *callback = context;
    for (int i = 0; i < count; i++)
        if (callback->search(callback->context, worker, records[i]) == SEARCH_BAD_ENGINE)
            return fail(err, "%s", records[i]->bad.message);
    return true;
}

void search_stage_run(struct filter *filter, int jobs, const char *settings, record_search *search,
                      void *context)
{
    stage_run(filter, &(struct stage){jobs, 1, settings, &(struct callback){search, context}, search_batch});
}
