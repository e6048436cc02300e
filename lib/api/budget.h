/* A budget in dollars, which threads share. The most that a request can cost is held before it is sent, and
 * what it did cost is charged afterwards. Charges go into the program's journal, so the budget covers all its
 * runs. */
#pragma once

#include <pthread.h>

#include "stream/filter.h"

struct purse {
    double budget;
    struct filter *filter; /* whose journal, once it is open, keeps the charges; or NULL */

    /* Private. */
    pthread_mutex_t lock;
    double spent, held; /* in this run */
    int holds;
};

#define PURSE(f) ((struct purse){.budget = 10, .filter = (f), .lock = PTHREAD_MUTEX_INITIALIZER})
#define OPT_BUDGET(p)                          \
    OPT_DOUBLE("budget", &(p)->budget, 0, 1e9, \
               "the most dollars to spend on APIs, over all runs of a journal")

struct funds {
    double left;   /* the budget less what is spent */
    double unheld; /* of that, what the requests under way cannot take */
};

struct funds purse_funds(struct purse *purse);
double purse_spent(struct purse *purse); /* with the journal's earlier runs */

bool purse_hold(struct purse *purse, double dollars); /* false if less than that is unheld */
bool purse_settle(struct purse *purse, double held, const char *player, double charge, struct error *err);

/* Gives what was spent to the manifest and, if it is anything, on stderr. */
void purse_report(struct purse *purse);
