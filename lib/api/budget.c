#include "api/budget.h"

#include <math.h>

#include "stream/journal.h"

static struct journal *journal_of(const struct budget *budget)
{
    return budget->filter ? budget->filter->journal : NULL;
}

static double spent_so_far(const struct budget *budget)
{
    return budget->spent + (journal_of(budget) ? journal_old_charges(journal_of(budget)) : 0);
}

static struct funds funds_of(const struct budget *budget)
{
    double left = fmax(0, budget->max_dollars - spent_so_far(budget));
    return (struct funds){left, fmax(0, left - budget->reserved)};
}

struct funds budget_funds(struct budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    struct funds funds = funds_of(budget);
    pthread_mutex_unlock(&budget->lock);
    return funds;
}

double budget_spent(struct budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    double spent = spent_so_far(budget);
    pthread_mutex_unlock(&budget->lock);
    return spent;
}

bool budget_reserve(struct budget *budget, double dollars)
{
    pthread_mutex_lock(&budget->lock);
    bool fits = dollars <= funds_of(budget).unreserved;
    if (fits && dollars)
        budget->reserved += dollars, budget->reservations++;
    pthread_mutex_unlock(&budget->lock);
    return fits;
}

bool budget_settle(struct budget *budget, double reserved, const char *player, double charge,
                   struct error *err)
{
    pthread_mutex_lock(&budget->lock);
    if (reserved) /* the last release resets the sum, so that rounding errors do not build up */
        budget->reserved = --budget->reservations ? budget->reserved - reserved : 0;
    budget->spent += charge;
    pthread_mutex_unlock(&budget->lock);
    return !charge || !journal_of(budget) || journal_add_charge(journal_of(budget), player, charge, err);
}

void budget_report(struct budget *budget)
{
    double spent = budget_spent(budget);
    emit_double(&budget->filter->facts, "spent", spent);
    if (spent)
        note("spent $%.4f of $%g", spent, budget->max_dollars);
}
