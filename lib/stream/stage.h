/* The main loop of a filter that adds fields to each record. The program supplies one function that works on
 * a batch. stage_run reads the batches, runs that function on several threads, and writes the results in
 * input order. Batches are cut by position in the input, so they do not depend on the number of threads.
 *
 * With --journal, each finished batch is logged. A rerun copies the logged results to its output, and works
 * only on the remaining records. A kill loses the batches in progress, so a hosted model is asked again for
 * their replies; the charges for the lost replies stay in the journal. */
#pragma once

#include "stream/filter.h"

struct stage {
    int jobs, batch_size; /* the number of threads, and of records in a full batch */
    const char *settings; /* for --journal: a JSON object with every setting that affects the results */
    void *context;        /* passed to `work` */

    /* Processes `count` parsed records. For each, it emits fields into `added`, or sets `bad` or `left_out`.
     * It runs on several threads at once; `worker`, from 0 to jobs - 1, identifies the calling thread.
     *
     * Returning false ends the program, and nothing of the batch is written. Flags in struct record then say
     * which record the error should name, and which results the journal should keep (`keep_on_failure`). */
    bool (*work)(void *context, int worker, struct record **records, int count, struct error *err);
};

/* Processes all the filter's input. Call it between filter_begin and filter_end. A failure ends the
 * program. */
void stage_run(struct filter *filter, const struct stage *stage);
