#pragma once

#define LICHESS_CLASSICAL "lichess-classical"

/* The FIDE rating of a player with this rating on that scale; NAN outside 1715 to 2500. */
double fide_estimate(double lichess_classical);
