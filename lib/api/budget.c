#include "api/budget.h"

#include <math.h>

#include "stream/journal.h"

static struct journal *journal_of(const struct budget *purse)
{
    return purse->filter ? purse->filter->journal : NULL;
}

static double spent_so_far(const struct budget *purse)
{
    return purse->spent + (journal_of(purse) ? journal_old_charges(journal_of(purse)) : 0);
}

static struct funds funds_of(const struct budget *purse)
{
    double left = fmax(0, purse->budget - spent_so_far(purse));
    return (struct funds){left, fmax(0, left - purse->held)};
}

struct funds budget_funds(struct budget *purse)
{
    pthread_mutex_lock(&purse->lock);
    struct funds funds = funds_of(purse);
    pthread_mutex_unlock(&purse->lock);
    return funds;
}

double budget_spent(struct budget *purse)
{
    pthread_mutex_lock(&purse->lock);
    double spent = spent_so_far(purse);
    pthread_mutex_unlock(&purse->lock);
    return spent;
}

bool budget_reserve(struct budget *purse, double dollars)
{
    pthread_mutex_lock(&purse->lock);
    bool fits = dollars <= funds_of(purse).unheld;
    if (fits && dollars)
        purse->held += dollars, purse->holds++;
    pthread_mutex_unlock(&purse->lock);
    return fits;
}

bool budget_settle(struct budget *purse, double held, const char *player, double charge, struct error *err)
{
    pthread_mutex_lock(&purse->lock);
    if (held)
        purse->held = --purse->holds ? purse->held - held : 0; /* so that no rounding is left over */
    purse->spent += charge;
    pthread_mutex_unlock(&purse->lock);
    return !charge || !journal_of(purse) || journal_add_charge(journal_of(purse), player, charge, err);
}

void budget_report(struct budget *purse)
{
    double spent = budget_spent(purse);
    emit_double(&purse->filter->facts, "spent", spent);
    if (spent)
        note("spent $%.4f of $%g", spent, purse->budget);
}
