/* Charts, as inline SVG. They stretch to any width while their text keeps its size. All strings are plain
 * text. */
#pragma once

#include "base/str.h"
#include "stats/estimate.h"

struct point {
    double x, y; /* a point with a NAN is left out */
};

struct curve {
    const char *name; /* an empty one gets no key */
    bool dots;        /* few points, each worth a mark */
    const struct point *points;
    int count;
    const struct estimate *band; /* or NULL: an interval for each point */
};

void chart_curves(struct str *out, const char *title, const char *x_label, const struct curve *curves,
                  int count);

struct bar {
    const char *name, *figure;  /* the figure is the value, in words */
    double value, lower, upper; /* with a NAN for its value, a bar keeps its row and draws nothing */
};

struct bars {
    const char *title;
    bool percent;               /* the values are shares */
    const char *reference_name; /* or NULL: a dashed line across the rows */
    double reference;
    const struct bar *bars;
    int count;
};

/* A row for each value and its interval, along an axis from 0. */
void chart_intervals(struct str *out, const struct bars *chart);

struct band_point {
    double x;
    struct estimate y; /* a point with a NAN for its value is left out */
    bool ringed;
};

struct band {
    const char *title, *x_label;
    bool percent;
    const char *reference_name; /* or NULL: a dashed line across the plot */
    double reference;
    const struct band_point *points;
    int count;
    const char *landmark_name; /* or NULL: someone else's point, drawn if the curve gets that far */
    struct point landmark;
};

/* A curve from x = 0, with a band through its points' intervals. */
void chart_band(struct str *out, const struct band *chart);

enum chart_scale {
    SCALE_PLAIN,
    SCALE_PERCENT,
    SCALE_MONTHS,
    SCALE_DOLLARS,
    SCALE_DOUBLINGS
}; /* months since year 0; logarithms to base 10, and to base 2 */

struct histogram {
    const char *title, *x_label;
    enum chart_scale scale;   /* of x */
    double width;             /* of a bin */
    const struct point *bins; /* from the left: where each begins, and its share */
    int count;                /* at least 1 */
};

void chart_histogram(struct str *out, const struct histogram *chart);

struct mark {
    const char *name, *group; /* a group has a colour */
    struct point at;
};

struct scatter {
    const char *title, *x_label;
    enum chart_scale scale;     /* of x */
    const char *frontier_name;  /* a line of steps, through each mark that is above all to its left */
    const char *reference_name; /* or NULL: a dashed line across the plot */
    double reference;
    struct mark *marks; /* which get sorted */
    int count;
};

void chart_scatter(struct str *out, const struct scatter *chart);
