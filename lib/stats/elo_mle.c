/* Newton's method on the Bradley-Terry log-likelihood, for n players. Each step solves
 *   information * step = gradient
 * by Cholesky factorisation, in O(n^3) time. The standard errors come from the inverse of the same matrix.
 * Graph searches first find the two cases that have no unique, finite maximum: groups with no anchor, and
 * groups that won or lost everything. */
#include "stats/elo_mle.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "stats/performance_rating.h"

#define ELO_PER_LOGIT (400 / M_LN10)
enum { DEFAULT_RATING = 1500, MAX_STEPS = 1000 };

struct fit {
    struct fitted_rating *players;
    int n;
    double *points;
    int *group;          /* (n): the connected component of each player; all anchors are in one */
    int fixed;           /* the index of any one anchor, or -1 */
    double *information; /* (n,n): the Fisher information, and then its Cholesky factor */
    double *step;        /* (n): the gradient, and then the Newton step, in logits */
};

/* Warshall's algorithm. In the result, which the caller frees, [a * n + b] is true if a path leads from a to
 * b. An edge leads from a to b if a scored against b or, with `either_way`, if they played at all. Every two
 * anchors also have an edge. */
static bool *transitive_closure(const struct fit *f, bool either_way)
{
    int n = f->n;
    bool *reach = xcalloc((size_t)n * n, sizeof *reach);
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++)
            reach[a * n + b] = a == b || f->points[a * n + b] || (either_way && f->points[b * n + a]) ||
                               (f->players[a].fixed && f->players[b].fixed);
    for (int via = 0; via < n; via++)
        for (int a = 0; a < n; a++)
            for (int b = reach[a * n + via] ? 0 : n; b < n; b++)
                reach[a * n + b] |= reach[via * n + b];
    return reach;
}

/* Labels each player with the lowest index in its strongly connected component. The caller frees the
 * result. */
static int *components_of(const bool *reach, int n)
{
    int *group = xcalloc(n, sizeof *group);
    for (int a = 0; a < n; a++)
        while (!reach[a * n + group[a]] || !reach[group[a] * n + a])
            group[a]++;
    return group;
}

static bool is_unanchored(const struct fit *f, int a)
{
    return f->fixed < 0 || f->group[a] != f->group[f->fixed];
}

/* A rating has a lower bound if a chain of players, each scoring against the next, leads from the player to
 * an anchor. It has an upper bound if such a chain leads back. In a group with no anchor, any other player
 * stands in for the anchor. */
static void find_bounds(const struct fit *f, const bool *scored_against)
{
    for (int a = 0, n = f->n; a < n; a++) {
        struct fitted_rating *p = &f->players[a];
        for (int b = 0; b < n; b++)
            if (is_unanchored(f, a) ? b != a : b == f->fixed)
                p->has_lower_bound |= scored_against[a * n + b],
                    p->has_upper_bound |= scored_against[b * n + a];
    }
}

/* A tier is a strongly connected component of the "scored against" graph. Every game between two tiers went
 * the same way, so the likelihood would push them infinitely far apart. This adds one draw for each tier,
 * divided among its opponents in proportion to their games. Of two tiers, the one with fewer outside games
 * decides the fraction. */
static void add_virtual_draws(const struct fit *f, const int *tier)
{
    int n = f->n;
    double *outside = xcalloc(n, sizeof *outside); /* each tier's games against other tiers */
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++)
            outside[tier[a]] += tier[a] == tier[b] ? 0 : f->points[a * n + b] + f->points[b * n + a];
    for (int a = 0; a < n; a++)
        for (int b = 0; b < a; b++) {
            double games = f->points[a * n + b] + f->points[b * n + a];
            if (!games || tier[a] == tier[b])
                continue;
            double extra_points = games / fmin(outside[tier[a]], outside[tier[b]]) / 2;
            f->points[a * n + b] += extra_points, f->points[b * n + a] += extra_points;
        }
    free(outside);
}

/* Writes the log-likelihood's gradient to `step` and its negated Hessian to `information`. With p = E(R_a -
 * R_b) and q = 1 - p, opponent b adds won * q - lost * p to a's gradient, and games * p * q to the
 * information.
 *
 * An anchor gets a row of the identity, so it does not move. A group with no anchor would make the matrix
 * singular; adding 1 to every entry of the group's block prevents that, and keeps the group's mean fixed. */
static void compute_derivatives(const struct fit *f)
{
    int n = f->n;
    memset(f->information, 0, (size_t)n * n * sizeof *f->information);
    for (int a = 0; a < n; a++) {
        double *row = f->information + (size_t)a * n;
        f->step[a] = 0;
        row[a] = f->players[a].fixed;
        for (int b = 0; b < n && !f->players[a].fixed; b++) {
            double won = f->points[a * n + b], lost = f->points[b * n + a];
            double lead = f->players[a].rating - f->players[b].rating;
            row[b] += is_unanchored(f, a) && f->group[a] == f->group[b];
            if (!won && !lost)
                continue;
            double p = rating_expected(lead), q = rating_expected(-lead), weight = (won + lost) * p * q;
            f->step[a] += won * q - lost * p;
            row[a] += weight;
            row[b] -= f->players[b].fixed ? 0 : weight;
        }
    }
}

/* Overwrites the lower triangle of the symmetric matrix m (n,n) with L, where L L^T = m. */
static void cholesky_factor(double *m, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            double rest = m[i * n + j];
            for (int k = 0; k < j; k++)
                rest -= m[i * n + k] * m[j * n + k];
            m[i * n + j] = i == j ? sqrt(fmax(rest, 1e-12)) : rest / m[j * n + j];
        }
}

/* Overwrites x with (L L^T)^-1 x, by forward and back substitution. */
static void cholesky_solve(const double *l, int n, double *x)
{
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < i; k++)
            x[i] -= l[i * n + k] * x[k];
        x[i] /= l[i * n + i];
    }
    for (int i = n - 1; i >= 0; i--) {
        x[i] /= l[i * n + i];
        for (int k = 0; k < i; k++)
            x[k] -= l[i * n + k] * x[i];
    }
}

/* Takes one damped Newton step: no rating moves more than half a logit, which guarantees that the likelihood
 * rises. Returns the largest component of the undamped step, in logits. */
static double newton_step(const struct fit *f)
{
    double longest = 0;
    compute_derivatives(f);
    cholesky_factor(f->information, f->n);
    cholesky_solve(f->information, f->n, f->step);
    for (int a = 0; a < f->n; a++)
        longest = fmax(longest, fabs(f->step[a]));
    for (int a = 0; a < f->n; a++)
        f->players[a].rating += ELO_PER_LOGIT * f->step[a] / fmax(1, 2 * longest);
    return longest;
}

/* The square root of a's diagonal entry in the inverse information. For a group of k players with no anchor,
 * the block of ones adds 1 / k^2 to that entry, which is subtracted here. */
static double standard_error(const struct fit *f, int a)
{
    double k = 0;
    for (int b = 0; b < f->n; b++)
        f->step[b] = a == b, k += f->group[a] == f->group[b];
    cholesky_solve(f->information, f->n, f->step);
    return ELO_PER_LOGIT * sqrt(fmax(0, f->step[a] - (is_unanchored(f, a) ? 1 / (k * k) : 0)));
}

void elo_mle_fit(struct fitted_rating *players, int n, double *points)
{
    struct fit f = {players,
                    n,
                    points,
                    .fixed = -1,
                    .information = xcalloc((size_t)n * n, sizeof(double)),
                    .step = xcalloc(n, sizeof(double))};
    for (int a = 0; a < n; a++)
        if (players[a].fixed)
            f.fixed = a;
        else
            players[a].rating = DEFAULT_RATING;
    bool *linked = transitive_closure(&f, true), *scored_against = transitive_closure(&f, false);
    int *tier = components_of(scored_against, n);
    f.group = components_of(linked, n);
    find_bounds(&f, scored_against);
    add_virtual_draws(&f, tier);
    for (int i = 0; i < MAX_STEPS && newton_step(&f) > 1e-9; i++)
        continue;
    for (int a = 0; a < n; a++)
        players[a].deviation = players[a].fixed ? 0 : standard_error(&f, a);
    free(linked);
    free(scored_against);
    free(tier);
    free(f.group);
    free(f.information);
    free(f.step);
}
