#include "service/purse.h"

enum hold purse_hold(struct purse *purse, double dollars)
{
    pthread_mutex_lock(&purse->lock);
    double left = purse->budget - purse->spent;
    enum hold hold = !dollars || dollars <= left - purse->held ? HOLD_MADE
                     : dollars <= left                         ? HOLD_LATER
                                                               : HOLD_REFUSED;
    if (hold == HOLD_MADE)
        purse->held += dollars, purse->holds++;
    pthread_mutex_unlock(&purse->lock);
    return hold;
}

void purse_settle(struct purse *purse, double held, double spent)
{
    pthread_mutex_lock(&purse->lock);
    purse->held = --purse->holds ? purse->held - held : 0; /* and no rounding is left over */
    purse->spent += spent;
    pthread_mutex_unlock(&purse->lock);
}

double purse_left(struct purse *purse)
{
    pthread_mutex_lock(&purse->lock);
    double left = purse->budget - purse->spent;
    pthread_mutex_unlock(&purse->lock);
    return left;
}
