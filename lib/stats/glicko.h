/* Glicko-2 ratings, as in Mark Glickman's "Example of the Glicko-2 system". A player has a rating, an
 * uncertainty and a volatility, and all three are updated after each rating period. */
#pragma once

#define GLICKO_TAU 0.5 /* the system constant, which limits how fast the volatility changes */

struct glicko {
    double rating;     /* in Elo points */
    double deviation;  /* the rating deviation (RD): the rating's standard error, in Elo points */
    double volatility; /* sigma: how much the player's strength is expected to change in a period */
};

#define GLICKO_NEWCOMER ((struct glicko){1500, 350, 0.06})

struct glicko_game {
    struct glicko opponent; /* before the period; the volatility is not used */
    double points;          /* the player's: 1, 0.5 or 0 */
};

/* Returns the player's values after a rating period with these games. `count` must be at least 1. */
struct glicko glicko_update(struct glicko player, const struct glicko_game *games, int count);
