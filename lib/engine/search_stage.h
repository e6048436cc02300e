/* The main loop of a filter that runs an engine on each record separately. It wraps stream/stage.h. */
#pragma once

#include "engine/pool.h"
#include "stream/filter.h"

/* Searches one record, and emits the new fields into record->added. On failure, puts the cause in
 * record->bad. SEARCH_BAD_ENGINE ends the program. */
typedef enum search_status record_search(void *context, int worker, struct record *record);

/* Calls `search` for every record on `jobs` threads, and writes the records in input order. `settings` is a
 * JSON object of everything that affects the results; --journal resumes only if it is unchanged. */
void search_stage_run(struct filter *filter, int jobs, const char *settings, record_search *search,
                      void *context);
