/* A budget in dollars, which threads share. Money is held before each request, and settled after it. */
#pragma once

#include <pthread.h>

struct purse {
    double budget, spent;

    /* Private. */
    pthread_mutex_t lock;
    double held;
    int holds;
};

#define PURSE(dollars) ((struct purse){.budget = (dollars), .lock = PTHREAD_MUTEX_INITIALIZER})

enum hold { HOLD_MADE, HOLD_LATER, HOLD_REFUSED }; /* later: once the requests under way are settled */

enum hold purse_hold(struct purse *purse, double dollars);
void purse_settle(struct purse *purse, double held, double spent);
double purse_left(struct purse *purse); /* of the budget, less what is spent */
