#include "stats/glicko.h"

#include <math.h>

#define SCALE 173.7178

/* What the new volatility depends on. `spread` is phi^2 + v, and `old` is ln sigma^2. */
struct drift {
    double delta, spread, old;
};

static double excess(struct drift d, double x)
{
    double wider = d.spread + exp(x);
    return exp(x) * (d.delta * d.delta - wider) / (2 * wider * wider) -
           (x - d.old) / (GLICKO_TAU * GLICKO_TAU);
}

/* The root of `excess`, by the Illinois method. */
static double new_volatility(struct drift d)
{
    double a = d.old, b = a - GLICKO_TAU;
    if (d.delta * d.delta > d.spread)
        b = log(d.delta * d.delta - d.spread);
    else
        while (excess(d, b) < 0)
            b -= GLICKO_TAU;
    for (double fa = excess(d, a), fb = excess(d, b); fabs(b - a) > 1e-6;) {
        double c = a + (a - b) * fa / (fb - fa), fc = excess(d, c);
        if (fc * fb <= 0)
            a = b, fa = fb;
        else
            fa /= 2;
        b = c, fb = fc;
    }
    return exp(a / 2);
}

struct glicko glicko_update(struct glicko player, const struct glicko_game *games, int count)
{
    double information = 0, surprise = 0, phi = player.deviation / SCALE;
    for (const struct glicko_game *game = games; game < games + count; game++) {
        double other = game->opponent.deviation / SCALE, g = 1 / sqrt(1 + 3 * other * other / (M_PI * M_PI));
        double expected = 1 / (1 + exp(-g * (player.rating - game->opponent.rating) / SCALE));
        information += g * g * expected * (1 - expected);
        surprise += g * (game->points - expected);
    }
    double v = 1 / fmax(information, 1e-6);
    double sigma = new_volatility((struct drift){v * surprise, phi * phi + v, 2 * log(player.volatility)});
    double variance = 1 / (1 / (phi * phi + sigma * sigma) + 1 / v);
    return (struct glicko){player.rating + SCALE * variance * surprise, SCALE * sqrt(variance), sigma};
}
