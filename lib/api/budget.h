/* The spending limit of --budget, in dollars. All threads and all hosted models of a program share one
 * budget.
 *
 * Before a request is sent, its worst-case cost is reserved. Afterwards the reservation is replaced by the
 * actual charge. Charges are written to the program's journal, so the limit covers all runs of that
 * journal. */
#pragma once

#include <pthread.h>

#include "stream/filter.h"

struct budget {
    double max_dollars;
    struct filter *filter; /* its journal, once open, records the charges; may be NULL */

    /* Private. */
    pthread_mutex_t lock;
    double spent, reserved; /* in this run */
    int reservations;
};

#define BUDGET_INIT(f) ((struct budget){.max_dollars = 10, .filter = (f), .lock = PTHREAD_MUTEX_INITIALIZER})
#define OPT_BUDGET(p)                               \
    OPT_DOUBLE("budget", &(p)->max_dollars, 0, 1e9, \
               "limit in dollars on API spending, over all runs of a journal")

struct funds {
    double left;       /* the limit minus what has been spent */
    double unreserved; /* `left` minus the reservations of the requests in flight */
};

struct funds budget_funds(struct budget *budget);
double budget_spent(struct budget *budget); /* includes the journal's earlier runs */

/* Returns false, and reserves nothing, if less than `dollars` is unreserved. */
bool budget_reserve(struct budget *budget, double dollars);

/* Releases a reservation of `reserved` dollars and spends `charge`. Fails if the journal cannot be
 * written. */
bool budget_settle(struct budget *budget, double reserved, const char *player, double charge,
                   struct error *err);

/* Adds `spent` to the manifest, and prints the amount on stderr if it is not 0. Needs a filter. */
void budget_report(struct budget *budget);
