/* A budget in dollars, which threads share. The most that a request can cost is held before it is sent, and
 * what it did cost is charged afterwards. Charges go into the program's journal, so the budget covers all its
 * runs. */
#pragma once

#include <pthread.h>

#include "stream/filter.h"

struct budget {
    double budget;
    struct filter *filter; /* whose journal, once it is open, keeps the charges; or NULL */

    /* Private. */
    pthread_mutex_t lock;
    double spent, held; /* in this run */
    int holds;
};

#define BUDGET_INIT(f) ((struct budget){.budget = 10, .filter = (f), .lock = PTHREAD_MUTEX_INITIALIZER})
#define OPT_BUDGET(p)                          \
    OPT_DOUBLE("budget", &(p)->budget, 0, 1e9, \
               "the most dollars to spend on APIs, over all runs of a journal")

struct funds {
    double left;   /* the budget less what is spent */
    double unheld; /* of that, what the requests under way cannot take */
};

struct funds budget_funds(struct budget *purse);
double budget_spent(struct budget *purse); /* with the journal's earlier runs */

bool budget_reserve(struct budget *purse, double dollars); /* false if less than that is unheld */
bool budget_settle(struct budget *purse, double held, const char *player, double charge, struct error *err);

/* Gives what was spent to the manifest and, if it is anything, on stderr. */
void budget_report(struct budget *purse);
