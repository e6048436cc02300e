/* The ratings under which the results are likeliest, on Elo's logistic curve, with a draw as half a win. */
#pragma once

#include <stdbool.h>

struct fitted_rating {
    bool fixed; /* then the caller gives the rating */
    double rating, deviation;
    bool has_floor, has_ceiling; /* the results bound the rating from that side */
};

/* points[a * count + b] is what a scored against b, and is overwritten. A group that no chain of games links
 * to a fixed player gets a mean of 1500. A group that won or lost all its games with the rest has no
 * likeliest rating, and is given one draw more, shared among those opponents. */
void elo_mle_fit(struct fitted_rating *players, int count, double *points);
