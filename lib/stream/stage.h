/* A filter's whole loop, for work that adds fields to each record: batches cut by input order, worked on in
 * parallel, written in input order and journalled. */
#pragma once

#include "stream/filter.h"

struct stage {
    int jobs, batch_size;
    const char *settings; /* for --journal: a JSON object of all that shapes the results */
    void *context;

    /* Emits into each record's `added`, or sets its `bad` or `left_out`. Returns false only if the program
     * cannot go on; the journal then keeps those that it has marked `salvaged`. Runs on several threads at
     * once; `worker` < jobs names this one. */
    bool (*work)(void *context, int worker, struct record **records, int count, struct error *err);
};

void stage_run(struct filter *filter, const struct stage *stage);
