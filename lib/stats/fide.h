/* Converts a Lichess Classical rating to an approximate FIDE rating. */
#pragma once

#define LICHESS_CLASSICAL "lichess-classical" /* the name of that rating scale in records and options */

/* Interpolates linearly in a survey's table, and rounds to a whole number. Returns NAN outside the table's
 * range, 1715 to 2500. */
double fide_estimate(double lichess_classical);
