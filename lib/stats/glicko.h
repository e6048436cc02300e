/* Glicko-2, as Mark Glickman's note gives it. */
#pragma once

#define GLICKO_TAU 0.5

struct glicko {
    double rating, deviation, volatility;
};

#define GLICKO_NEWCOMER ((struct glicko){1500, 350, 0.06})

struct glicko_game {
    struct glicko opponent;
    double points;
};

/* The player after a period of at least one game. */
struct glicko glicko_update(struct glicko player, const struct glicko_game *games, int count);
