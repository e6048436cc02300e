#include "stats/regression.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

static const struct estimate UNKNOWN = {NAN, NAN, NAN};

/* A variance below this value, or below this fraction of the mean square, is treated as rounding error. */
static const double NEGLIGIBLE = 1e-12;

struct line_fit fit_line(const struct observation *observations, size_t count)
{
    const struct observation *end = observations + count;
    double n = (double)count, x_mean = 0, y_mean = 0, xx = 0, xy = 0, yy = 0;
    for (const struct observation *o = observations; o < end; o++)
        x_mean += o->x / n, y_mean += o->y / n;
    for (const struct observation *o = observations; o < end; o++) {
        double x = o->x - x_mean, y = o->y - y_mean;
        xx += x * x / n, xy += x * y / n, yy += y * y / n;
    }
    if (count < 3 || xx <= NEGLIGIBLE * (1 + x_mean * x_mean))
        return (struct line_fit){UNKNOWN, UNKNOWN, UNKNOWN};

    /* Delta method: to first order, an estimate's error is the mean of the observations' influence values. So
     * the cluster-robust interval for the mean of (estimate + influence) is an interval for the estimate. */
    double slope = xy / xx, r = yy > NEGLIGIBLE * (1 + y_mean * y_mean) ? xy / sqrt(xx * yy) : NAN;
    struct cluster_sums slopes = {0}, correlations = {0};
    for (const struct observation *o = observations; o < end; o++) {
        double x = o->x - x_mean, y = o->y - y_mean;
        cluster_sums_add(&slopes, slope + x * (y - slope * x) / xx);
        cluster_sums_add(&correlations, r + x * y / sqrt(xx * yy) - r * (x * x / xx + y * y / yy) / 2);
        if (o + 1 == end || o[1].cluster != o->cluster) {
            cluster_sums_end_cluster(&slopes);
            cluster_sums_end_cluster(&correlations);
        }
    }
    return (struct line_fit){cluster_sums_mean(&slopes), cluster_sums_mean(&correlations),
                             normal_estimate(slope, fmax(0, yy - slope * xy) / ((n - 2) * xx))};
}

void mixed_add(struct mixed_model *model, size_t group, const double *x, double y)
{
    double row[MAX_COLUMNS] = {1};
    memcpy(row + 1, x, model->terms * sizeof *x);
    row[model->terms + 1] = y;
    if (!model->sums)
        model->sums = xcalloc(model->groups, sizeof *model->sums);
    for (int i = 0; i < model->terms + 2; i++) {
        model->sums[group][i] += row[i];
        for (int j = 0; j < model->terms + 2; j++)
            model->products[i][j] += row[i] * row[j];
    }
}

/* A generalised least squares (GLS) fit for one value of the variance ratio. W is the inverse of the
 * observations' covariance, in units of var(noise). */
struct gls_fit {
    double deviance;                        /* -2 log restricted likelihood, up to a constant */
    double ratio, noise;                    /* var(u) / var(noise), and var(noise) */
    double swept[MAX_COLUMNS][MAX_COLUMNS]; /* -(X'WX)^-1, with the coefficients in y's column */
};

/* Goodnight's sweep operator, in its symmetric form: one Gauss-Jordan step on pivot k, in place. Sweeping all
 * of X's columns leaves the negated inverse, the coefficients and the residual sum of squares. */
static void sweep(double a[MAX_COLUMNS][MAX_COLUMNS], int size, int k)
{
    double pivot = a[k][k];
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            if (i != k && j != k)
                a[i][j] -= a[i][k] * a[k][j] / pivot;
    for (int i = 0; i < size; i++)
        a[k][i] = a[i][k] /= pivot;
    a[k][k] = -1 / pivot;
}

/* Fits the model for a given intraclass correlation, icc = var(u) / (var(u) + var(noise)). A group of n
 * observations has the covariance V = I + ratio 11', whose inverse is I - 11' ratio / (1 + n ratio) and whose
 * determinant is 1 + n ratio. With N observations and p coefficients,
 *   deviance = sum of log det V + log det X'WX + (N - p) log var(noise). */
static struct gls_fit fit_gls(const struct mixed_model *model, double icc)
{
    int y = model->terms + 1;
    struct gls_fit c = {.ratio = icc / (1 - icc)};
    memcpy(c.swept, model->products, sizeof c.swept);
    for (size_t group = 0; group < model->groups; group++) {
        const double *sums = model->sums[group];
        double weight = c.ratio / (1 + sums[0] * c.ratio);
        c.deviance += log1p(sums[0] * c.ratio);
        for (int i = 0; i <= y; i++)
            for (int j = 0; j <= y; j++)
                c.swept[i][j] -= weight * sums[i] * sums[j];
    }
    for (int k = 0; k <= y; k++)
        if (!(c.swept[k][k] > NEGLIGIBLE * model->products[k][k])) {
            c.deviance = NAN; /* column k is a linear combination of the earlier columns */
        } else if (k < y) {
            c.deviance += log(c.swept[k][k]);
            sweep(c.swept, y + 1, k);
        }
    double degrees = model->products[0][0] - y;
    c.noise = c.swept[y][y] / degrees;
    c.deviance += degrees * log(c.noise);
    return c;
}

/* Golden-section search over the intraclass correlation, from 0 to 1. */
static struct gls_fit minimise_deviance(const struct mixed_model *model)
{
    const double golden = (sqrt(5) - 1) / 2;
    double low = 0, high = 1;
    while (high - low > 1e-9) {
        double left = high - golden * (high - low), right = low + golden * (high - low);
        if (fit_gls(model, left).deviance > fit_gls(model, right).deviance)
            low = left;
        else
            high = right;
    }
    return fit_gls(model, low);
}

struct mixed_fit mixed_solve(struct mixed_model *model)
{
    size_t nonempty = 0; /* empty groups are removed */
    for (size_t group = 0; model->sums && group < model->groups; group++)
        if (model->sums[group][0])
            memmove(model->sums[nonempty++], model->sums[group], sizeof *model->sums);
    model->groups = nonempty;
    struct gls_fit c = {.deviance = NAN};
    if (nonempty > 1 && model->products[0][0] > (double)nonempty + model->terms)
        c = minimise_deviance(model);
    free(model->sums);

    double noise = isnan(c.deviance) ? NAN : c.noise;
    struct mixed_fit fit = {.group_deviation = sqrt(c.ratio * noise), .noise_deviation = sqrt(noise)};
    for (int i = 1; i <= model->terms; i++)
        fit.slopes[i - 1] =
            isnan(noise) ? UNKNOWN : normal_estimate(c.swept[i][model->terms + 1], -c.swept[i][i] * noise);
    return fit;
}
