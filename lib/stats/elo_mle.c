#include "stats/elo_mle.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "stats/performance_rating.h"

#define UNIT (400 / M_LN10) /* Elo points to a logit */
enum { CENTRE = 1500, MAX_STEPS = 1000 };

struct fit {
    struct fitted_rating *players;
    int n;
    double *points;
    int *group; /* the lowest of those that games link it to; all fixed players are in one */
    int fixed;  /* one of them, or -1 */
    double *curvature, *step;
};

/* reach[a * n + b]: does a chain lead from a to b? Each link scored against the next or, if `either_way`,
 * played it. Fixed players are linked to each other. */
static bool *chains(const struct fit *f, bool either_way)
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

/* For each player, the lowest that it reaches and is reached by. */
static int *groups_of(const bool *reach, int n)
{
    int *group = xcalloc(n, sizeof *group);
    for (int a = 0; a < n; a++)
        while (!reach[a * n + group[a]] || !reach[group[a] * n + a])
            group[a]++;
    return group;
}

static bool is_adrift(const struct fit *f, int a)
{
    return f->fixed < 0 || f->group[a] != f->group[f->fixed];
}

static void find_bounds(const struct fit *f, const bool *outscores)
{
    for (int a = 0, n = f->n; a < n; a++) {
        struct fitted_rating *p = &f->players[a];
        for (int b = 0; b < n; b++)
            if (is_adrift(f, a) ? b != a : b == f->fixed)
                p->has_floor |= outscores[a * n + b], p->has_ceiling |= outscores[b * n + a];
    }
}

/* Between two tiers, every game went one way. */
static void add_draws(const struct fit *f, const int *tier)
{
    int n = f->n;
    double *outside = xcalloc(n, sizeof *outside); /* a tier's games with the others */
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++)
            outside[tier[a]] += tier[a] == tier[b] ? 0 : f->points[a * n + b] + f->points[b * n + a];
    for (int a = 0; a < n; a++)
        for (int b = 0; b < a; b++) {
            double games = f->points[a * n + b] + f->points[b * n + a];
            if (!games || tier[a] == tier[b])
                continue;
            double half = games / fmin(outside[tier[a]], outside[tier[b]]) / 2;
            f->points[a * n + b] += half, f->points[b * n + a] += half;
        }
    free(outside);
}

/* The log-likelihood's slope goes in `step`. Ones across a group that is adrift hold its mean still. */
static void differentiate(const struct fit *f)
{
    int n = f->n;
    memset(f->curvature, 0, (size_t)n * n * sizeof *f->curvature);
    for (int a = 0; a < n; a++) {
        double *row = f->curvature + (size_t)a * n;
        f->step[a] = 0;
        row[a] = f->players[a].fixed;
        for (int b = 0; b < n && !f->players[a].fixed; b++) {
            double won = f->points[a * n + b], lost = f->points[b * n + a];
            double lead = f->players[a].rating - f->players[b].rating;
            row[b] += is_adrift(f, a) && f->group[a] == f->group[b];
            if (!won && !lost)
                continue;
            double p = rating_expected(lead), q = rating_expected(-lead), weight = (won + lost) * p * q;
            f->step[a] += won * q - lost * p;
            row[a] += weight;
            row[b] -= f->players[b].fixed ? 0 : weight;
        }
    }
}

/* Cholesky's: the lower triangle becomes L, where L times its transpose is the matrix. */
static void factor(double *m, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            double rest = m[i * n + j];
            for (int k = 0; k < j; k++)
                rest -= m[i * n + k] * m[j * n + k];
            m[i * n + j] = i == j ? sqrt(fmax(rest, 1e-12)) : rest / m[j * n + j];
        }
}

static void solve(const double *l, int n, double *x)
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

/* Newton's step, cut to half a logit, within which the likelihood is sure to rise. Returns its uncut length.
 */
static double climb(const struct fit *f)
{
    double longest = 0;
    differentiate(f);
    factor(f->curvature, f->n);
    solve(f->curvature, f->n, f->step);
    for (int a = 0; a < f->n; a++)
        longest = fmax(longest, fabs(f->step[a]));
    for (int a = 0; a < f->n; a++)
        f->players[a].rating += UNIT * f->step[a] / fmax(1, 2 * longest);
    return longest;
}

/* The ones across a group of k add 1 / k^2 to the inverse. */
static double deviation_of(const struct fit *f, int a)
{
    double k = 0;
    for (int b = 0; b < f->n; b++)
        f->step[b] = a == b, k += f->group[a] == f->group[b];
    solve(f->curvature, f->n, f->step);
    return UNIT * sqrt(fmax(0, f->step[a] - (is_adrift(f, a) ? 1 / (k * k) : 0)));
}

void elo_mle_fit(struct fitted_rating *players, int n, double *points)
{
    struct fit f = {players,
                    n,
                    points,
                    .fixed = -1,
                    .curvature = xcalloc((size_t)n * n, sizeof(double)),
                    .step = xcalloc(n, sizeof(double))};
    for (int a = 0; a < n; a++)
        if (players[a].fixed)
            f.fixed = a;
        else
            players[a].rating = CENTRE;
    bool *linked = chains(&f, true), *outscores = chains(&f, false);
    int *tier = groups_of(outscores, n);
    f.group = groups_of(linked, n);
    find_bounds(&f, outscores);
    add_draws(&f, tier);
    for (int i = 0; i < MAX_STEPS && climb(&f) > 1e-9; i++)
        continue;
    for (int a = 0; a < n; a++)
        players[a].deviation = players[a].fixed ? 0 : deviation_of(&f, a);
    free(linked);
    free(outscores);
    free(tier);
    free(f.group);
    free(f.curvature);
    free(f.step);
}
