#include "stats/fide.h"

#include <math.h>

#include "base/memory.h"

/* From ChessGoals.com's survey of players who have both ratings. */
static const struct {
    int lichess, fide;
} survey[] = {
    {1715, 1450}, {1770, 1490}, {1795, 1540}, {1810, 1555}, {1830, 1570}, {1850, 1610}, {1855, 1625},
    {1865, 1650}, {1915, 1690}, {1935, 1722}, {1985, 1745}, {2000, 1770}, {2010, 1795}, {2030, 1810},
    {2045, 1840}, {2070, 1880}, {2095, 1910}, {2100, 1925}, {2125, 1990}, {2195, 2055}, {2245, 2135},
    {2340, 2210}, {2360, 2275}, {2435, 2350}, {2500, 2415},
};

double fide_estimate(double rating)
{
    for (int i = 1; i < LENGTH(survey); i++) {
        double fraction = (rating - survey[i - 1].lichess) / (survey[i].lichess - survey[i - 1].lichess);
        if (fraction >= 0 && fraction <= 1)
            return round(survey[i - 1].fide + fraction * (survey[i].fide - survey[i - 1].fide));
    }
    return NAN;
}
