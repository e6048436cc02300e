/* The names follow Glickman's paper. In Glicko-2 units, a player has the rating mu, the deviation phi and the
 * volatility sigma. Over the games j of a period, with scores s_j:
 *   g_j   = 1 / sqrt(1 + 3 phi_j^2 / pi^2)
 *   E_j   = 1 / (1 + exp(-g_j (mu - mu_j)))
 *   v     = 1 / sum of g_j^2 E_j (1 - E_j)
 *   delta = v * sum of g_j (s_j - E_j)
 *   phi'  = 1 / sqrt(1 / (phi^2 + sigma'^2) + 1 / v)
 *   mu'   = mu + phi'^2 * sum of g_j (s_j - E_j)
 * The new volatility sigma' is the root of an equation, and is found numerically. */
#include "stats/glicko.h"

#include <math.h>

#define SCALE 173.7178 /* Elo points in one Glicko-2 unit: 400 / ln 10 */

/* What the new volatility depends on: delta, phi^2 + v, and ln sigma^2. */
struct volatility_inputs {
    double delta, phi2_plus_v, log_sigma2;
};

/* Glickman's f(x), whose root is ln sigma'^2. */
static double volatility_equation(struct volatility_inputs d, double x)
{
    double total_variance = d.phi2_plus_v + exp(x);
    return exp(x) * (d.delta * d.delta - total_variance) / (2 * total_variance * total_variance) -
           (x - d.log_sigma2) / (GLICKO_TAU * GLICKO_TAU);
}

/* Brackets the root between a and b, and then finds it by the Illinois variant of regula falsi. */
static double new_volatility(struct volatility_inputs d)
{
    double a = d.log_sigma2, b = a - GLICKO_TAU;
    if (d.delta * d.delta > d.phi2_plus_v)
        b = log(d.delta * d.delta - d.phi2_plus_v);
    else
        while (volatility_equation(d, b) < 0)
            b -= GLICKO_TAU;
    for (double fa = volatility_equation(d, a), fb = volatility_equation(d, b); fabs(b - a) > 1e-6;) {
        double c = a + (a - b) * fa / (fb - fa), fc = volatility_equation(d, c);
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
    double information = 0, residual = 0, phi = player.deviation / SCALE;
    for (const struct glicko_game *game = games; game < games + count; game++) {
        double other = game->opponent.deviation / SCALE, g = 1 / sqrt(1 + 3 * other * other / (M_PI * M_PI));
        double expected = 1 / (1 + exp(-g * (player.rating - game->opponent.rating) / SCALE));
        information += g * g * expected * (1 - expected);
        residual += g * (game->points - expected);
    }
    double v = 1 / fmax(information, 1e-6);
    double sigma =
        new_volatility((struct volatility_inputs){v * residual, phi * phi + v, 2 * log(player.volatility)});
    double variance = 1 / (1 / (phi * phi + sigma * sigma) + 1 / v);
    return (struct glicko){player.rating + SCALE * variance * residual, SCALE * sqrt(variance), sigma};
}
