/* A filter's whole loop, for work that searches each record by itself. */
#pragma once

#include "engine/pool.h"
#include "stream/filter.h"

/* Emits into record->added. The cause of a failure goes in record->bad; a bad engine ends the program. */
typedef enum search_status record_search(void *context, int worker, struct record *record);

/* `settings` is for --journal: a JSON object of all that shapes the results. */
void search_stage_run(struct filter *filter, int jobs, const char *settings, record_search *search,
                      void *context);
