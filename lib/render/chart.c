#include "render/chart.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "render/page.h"

enum {
    COLOURS = 6,
    CURVES_HEIGHT = 260,
    BAND_HEIGHT = 190,
    SCATTER_HEIGHT = 340,
    ROW_HEIGHT = 40,
    MAX_STEPS = 6
};
enum { BAR_AT = 62 }; /* percent of the way down its row */

/* Positions are written as percentages of the plot, which is what lets it stretch. */
struct axis {
    double first, step; /* the first tick, and the distance to the next */
    int steps;
    enum chart_scale scale;
};

/* Ticks at round numbers, at least `finest` apart. With no data, low and high are NAN. */
static struct axis axis_over(double low, double high, double finest)
{
    if (isnan(low) || isnan(high))
        low = high = 0;
    double rough = fmax((high - low) / MAX_STEPS, finest), decade = pow(10, floor(log10(rough)));
    double step = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    double first = step * floor(low / step);
    return (struct axis){first, step, .steps = (int)fmax(1, ceil((high - first) / step - 1e-9))};
}

/* Dates are wide, so there are few, and they fall on quarters or years. */
static struct axis months_over(double low, double high)
{
    double step = 3;
    while (high - low > 3 * step)
        step *= 2;
    double first = step * floor(low / step);
    return (struct axis){first, step, .steps = (int)floor((high - first) / step) + 1};
}

static double along(struct axis axis, double value)
{
    return 100 * (value - axis.first) / (axis.step * axis.steps);
}

static void draw_line(struct str *out, const char *class, double x1, double y1, double x2, double y2)
{
    str_printf(out, "<line class=\"%s\" x1=\"%.2f%%\" y1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%.2f%%\"/>", class, x1,
               y1, x2, y2);
}

static void draw_dot(struct str *out, double x, double y)
{
    str_printf(out, "<circle class=\"dot\" cx=\"%.2f%%\" cy=\"%.2f%%\" r=\"4\"/>", x, y);
}

static void write_tick(struct str *out, enum chart_scale scale, double value)
{
    if (scale == SCALE_MONTHS)
        str_printf(out, "%ld-%02ld", lround(value) / 12, lround(value) % 12 + 1);
    else if (scale == SCALE_DOLLARS)
        str_printf(out, "$%.*f", (int)fmax(0, -value), pow(10, value));
    else if (scale == SCALE_DOUBLINGS)
        str_printf(out, "%g", exp2(value));
    else if (scale == SCALE_PERCENT)
        str_printf(out, "%g%%", 100 * value);
    else
        str_printf(out, "%.7g", value);
}

static void draw_axis(struct str *out, struct axis axis, bool horizontal)
{
    for (int i = 0; i <= axis.steps; i++) {
        double at = 100.0 * i / axis.steps, value = (round(axis.first / axis.step) + i) * axis.step;
        if (horizontal) {
            draw_line(out, "grid", at, 0, at, 100);
            str_printf(out, "<text class=\"tick x\" x=\"%.2f%%\" y=\"100%%\" dy=\"16\">", at);
        } else {
            draw_line(out, "grid", 0, 100 - at, 100, 100 - at);
            str_printf(out, "<text class=\"tick y\" x=\"-8\" y=\"%.2f%%\" dy=\"4\">", 100 - at);
        }
        write_tick(out, axis.scale, value);
        str_puts(out, "</text>\n");
    }
}

/* Opens a figure and its caption, to which the caller may add keys. */
static void begin_figure(struct str *out, const char *class, const char *title)
{
    str_printf(out, "<figure class=\"chart %s\"><figcaption>", class);
    html_element(out, "b", "", title);
}

static void draw_key(struct str *out, int colour, bool dots, const char *name)
{
    str_printf(out, "<span class=\"c%d\">", colour % COLOURS);
    html_element(out, "span", dots ? "class=\"key dots\"" : "class=\"key\"", name);
    str_puts(out, "</span>");
}

static void begin_plot(struct str *out, const char *title, int height)
{
    str_printf(out, "</figcaption>\n<div class=\"plot\"><svg width=\"100%%\" height=\"%d\" role=\"img\">",
               height);
    html_element(out, "title", "", title);
}

static bool is_known(const struct point *point)
{
    return !isnan(point->x) && !isnan(point->y);
}

static void end_plot(struct str *out, const char *x_label)
{
    str_puts(out, "</svg></div>");
    html_element(out, "div", "class=\"axis\"", x_label);
    str_puts(out, "</figure>\n");
}

/* Along the upper bounds, and back along the lower ones. */
static void draw_band(struct str *out, const struct curve *curve, struct axis x, struct axis y)
{
    str_puts(out, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">"
                  "<polygon class=\"band\" points=\"");
    for (int i = 0; i < 2 * curve->count; i++) {
        bool upper = i < curve->count;
        int at = upper ? i : 2 * curve->count - 1 - i;
        struct estimate bounds = curve->band[at];
        if (!isnan(bounds.lower))
            str_printf(out, "%.2f,%.2f ", along(x, curve->points[at].x),
                       100 - along(y, upper ? bounds.upper : bounds.lower));
    }
    str_puts(out, "\"/></svg>");
}

static void draw_curve(struct str *out, const struct curve *curve, struct axis x, struct axis y)
{
    const struct point *end = curve->points + curve->count;
    if (curve->band)
        draw_band(out, curve, x, y);
    str_puts(out, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">");
    str_printf(out, "<polyline class=\"%s\" points=\"", curve->dots ? "bold" : "thin");
    for (const struct point *p = curve->points; p < end; p++)
        if (is_known(p))
            str_printf(out, "%.2f,%.2f ", along(x, p->x), 100 - along(y, p->y));
    str_puts(out, "\"/></svg>");
    for (const struct point *p = curve->points; p < end; p++)
        if (is_known(p) && (curve->dots || curve->count == 1))
            draw_dot(out, along(x, p->x), 100 - along(y, p->y));
}

void chart_curves(struct str *out, const char *title, const char *x_label, const struct curve *curves,
                  int count)
{
    struct point low = {NAN, NAN}, high = low;
    bool whole = true; /* no tick falls between two steps or plies */
    begin_figure(out, "curves", title);
    for (int i = 0; i < count; i++) {
        if (*curves[i].name)
            draw_key(out, i, curves[i].dots, curves[i].name);
        for (const struct point *p = curves[i].points; p < curves[i].points + curves[i].count; p++) {
            low = (struct point){fmin(low.x, p->x), fmin(low.y, p->y)};
            high = (struct point){fmax(high.x, p->x), fmax(high.y, p->y)};
            whole = whole && !(p->x > floor(p->x));
        }
        for (int j = 0; curves[i].band && j < curves[i].count; j++)
            low.y = fmin(low.y, curves[i].band[j].lower), high.y = fmax(high.y, curves[i].band[j].upper);
    }
    struct axis x = axis_over(low.x, high.x, whole ? 1 : 0.001), y = axis_over(low.y, high.y, 0.001);
    begin_plot(out, title, CURVES_HEIGHT);
    draw_axis(out, x, true);
    draw_axis(out, y, false);
    for (int i = 0; i < count; i++) {
        str_printf(out, "<g class=\"c%d\">", i % COLOURS);
        draw_curve(out, &curves[i], x, y);
        str_puts(out, "</g>\n");
    }
    end_plot(out, x_label);
}

void chart_histogram(struct str *out, const struct histogram *chart)
{
    double high = 0;
    for (int i = 0; i < chart->count; i++)
        high = fmax(high, chart->bins[i].y);
    struct axis x = axis_over(chart->bins[0].x, chart->bins[chart->count - 1].x + chart->width, chart->width);
    struct axis y = axis_over(0, high, 0.001);
    x.scale = chart->scale;
    y.scale = SCALE_PERCENT;
    begin_figure(out, "curves", chart->title);
    begin_plot(out, chart->title, CURVES_HEIGHT);
    draw_axis(out, x, true);
    draw_axis(out, y, false);
    for (const struct point *bin = chart->bins; bin < chart->bins + chart->count; bin++)
        str_printf(
            out, "<rect class=\"bin c0\" x=\"%.2f%%\" y=\"%.2f%%\" width=\"%.2f%%\" height=\"%.2f%%\"/>",
            along(x, bin->x), 100 - along(y, bin->y), along(x, x.first + chart->width), along(y, bin->y));
    end_plot(out, chart->x_label);
}

void chart_band(struct str *out, const struct band *chart)
{
    struct point *line = xcalloc(chart->count, sizeof *line);
    struct estimate *band = xcalloc(chart->count, sizeof *band);
    double low = chart->reference_name ? chart->reference : NAN, high = low, last = 0;
    for (int i = 0; i < chart->count; i++) {
        struct band_point p = chart->points[i];
        line[i] = (struct point){p.x, p.y.value};
        band[i] = p.y;
        low = fmin(low, fmin(p.y.value, p.y.lower));
        high = fmax(high, fmax(p.y.value, p.y.upper));
        last = fmax(last, p.x);
    }
    bool landmark = chart->landmark_name && chart->landmark.x <= last;
    if (landmark)
        low = fmin(low, chart->landmark.y), high = fmax(high, chart->landmark.y);
    struct axis x = axis_over(0, last, last < 1 ? 0.001 : fmax(1, last / 5));
    struct axis y = axis_over(low, high, chart->percent ? 0.001 : 1);
    y.scale = chart->percent ? SCALE_PERCENT : SCALE_PLAIN;

    begin_figure(out, "curves", chart->title);
    if (chart->reference_name)
        html_element(out, "span", "class=\"key dashed\"", chart->reference_name);
    if (landmark)
        html_element(out, "span", "class=\"key dots c2\"", chart->landmark_name);
    begin_plot(out, chart->title, BAND_HEIGHT);
    draw_axis(out, x, true);
    draw_axis(out, y, false);
    double level = 100 - along(y, chart->reference);
    if (chart->reference_name)
        draw_line(out, "reference", 0, level, 100, level);
    str_puts(out, "<g class=\"c0\">");
    draw_curve(out, &(struct curve){chart->title, true, line, chart->count, band}, x, y);
    for (int i = 0; i < chart->count; i++)
        if (chart->points[i].ringed && is_known(&line[i]))
            str_printf(out, "<circle class=\"ring\" cx=\"%.2f%%\" cy=\"%.2f%%\" r=\"7\"/>",
                       along(x, line[i].x), 100 - along(y, line[i].y));
    str_puts(out, "</g>\n");
    if (landmark) {
        str_puts(out, "<g class=\"c2\">");
        draw_dot(out, along(x, chart->landmark.x), 100 - along(y, chart->landmark.y));
        str_puts(out, "</g>\n");
    }
    end_plot(out, chart->x_label);
    free(line);
    free(band);
}

static int from_the_left(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return a->at.x != b->at.x ? (a->at.x > b->at.x) - (a->at.x < b->at.x)
                              : (a->at.y < b->at.y) - (a->at.y > b->at.y);
}

static double place_of(const struct scatter *chart, int i)
{
    return chart->scale == SCALE_DOLLARS ? log10(chart->marks[i].at.x) : chart->marks[i].at.x;
}

/* How many groups come before that of mark i. */
static int group_of(const struct scatter *chart, int i, int *groups)
{
    int first = 0, most = -1;
    for (; strcmp(chart->marks[first].group, chart->marks[i].group) != 0; first++)
        most = MAX(most, groups[first]);
    return groups[i] = first < i ? groups[first] : most + 1;
}

/* Only the frontier is named, since the names of all would cover each other. */
static void draw_marks(struct str *out, const struct scatter *chart, const int *groups, struct axis x,
                       struct axis y)
{
    double best = -INFINITY;
    for (int i = 0; i < chart->count; i++) {
        const struct mark *mark = &chart->marks[i];
        double left = along(x, place_of(chart, i)), top = 100 - along(y, mark->at.y);
        str_printf(out, "<g class=\"c%d\">", groups[i] % COLOURS);
        html_element(out, "title", "", mark->name);
        draw_dot(out, left, top);
        if (mark->at.y > best) {
            str_printf(out, "<text class=\"label %s\" x=\"%.2f%%\" y=\"%.2f%%\" dy=\"-8\">",
                       left > 70   ? "y"
                       : left > 30 ? "x"
                                   : "",
                       left, top);
            html_escape(out, mark->name);
            str_puts(out, "</text>");
        }
        str_puts(out, "</g>\n");
        best = fmax(best, mark->at.y);
    }
}

static void draw_frontier(struct str *out, const struct scatter *chart, struct axis x, struct axis y)
{
    struct point *steps = xcalloc(chart->count, 2 * sizeof *steps), *step = steps;
    double best = -INFINITY;
    for (int i = 0; i < chart->count; i++) {
        best = fmax(best, chart->marks[i].at.y);
        *step++ = (struct point){place_of(chart, i), best};
        *step++ =
            (struct point){i + 1 < chart->count ? place_of(chart, i + 1) : x.first + x.step * x.steps, best};
    }
    str_puts(out, "<g class=\"frontier\">");
    draw_curve(out, &(struct curve){"", false, steps, 2 * chart->count, NULL}, x, y);
    str_puts(out, "</g>\n");
    free(steps);
}

void chart_scatter(struct str *out, const struct scatter *chart)
{
    int *groups = xcalloc(chart->count, sizeof *groups), keys = 0;
    double low = chart->reference_name ? chart->reference : NAN, high = low;
    qsort(chart->marks, chart->count, sizeof *chart->marks, from_the_left);
    begin_figure(out, "curves", chart->title);
    for (int i = 0; i < chart->count; i++) {
        low = fmin(low, chart->marks[i].at.y), high = fmax(high, chart->marks[i].at.y);
        if (group_of(chart, i, groups) == keys)
            draw_key(out, keys++, true, chart->marks[i].group);
    }
    html_element(out, "span", "class=\"key frontier\"", chart->frontier_name);
    if (chart->reference_name)
        html_element(out, "span", "class=\"key dashed\"", chart->reference_name);

    double left = place_of(chart, 0), right = place_of(chart, chart->count - 1);
    struct axis x = chart->scale == SCALE_MONTHS ? months_over(left, right) : axis_over(left, right, 1);
    struct axis y = axis_over(low, high + (high - low) / 12, 10); /* with room for a name */
    x.scale = chart->scale;
    begin_plot(out, chart->title, SCATTER_HEIGHT);
    draw_axis(out, x, true);
    draw_axis(out, y, false);
    if (chart->reference_name)
        draw_line(out, "reference", 0, 100 - along(y, chart->reference), 100,
                  100 - along(y, chart->reference));
    draw_frontier(out, chart, x, y);
    draw_marks(out, chart, groups, x, y);
    end_plot(out, chart->x_label);
    free(groups);
}

static void draw_bar(struct str *out, const struct bar *bar, struct axis axis, int row)
{
    str_printf(out, "<svg class=\"c%d\" y=\"%d\" height=\"%d\">", row % COLOURS, row * ROW_HEIGHT,
               ROW_HEIGHT);
    str_puts(out, "<foreignObject width=\"100%\" height=\"20\"><div class=\"row\">");
    html_element(out, "b", "", bar->figure);
    html_element(out, "span", "", bar->name);
    str_puts(out, "</div></foreignObject>");
    if (!isnan(bar->lower))
        draw_line(out, "interval", along(axis, bar->lower), BAR_AT, along(axis, bar->upper), BAR_AT);
    if (!isnan(bar->value))
        draw_dot(out, along(axis, bar->value), BAR_AT);
    str_puts(out, "</svg>\n");
}

void chart_intervals(struct str *out, const struct bars *chart)
{
    double high = chart->reference_name ? chart->reference : 0;
    for (int i = 0; i < chart->count; i++)
        high = fmax(high, fmax(chart->bars[i].value, chart->bars[i].upper));
    struct axis axis = axis_over(0, high, chart->percent ? 0.001 : 1);
    axis.scale = chart->percent ? SCALE_PERCENT : SCALE_PLAIN;

    begin_figure(out, "rows", chart->title);
    if (chart->reference_name)
        html_element(out, "span", "class=\"key dashed\"", chart->reference_name);
    begin_plot(out, chart->title, chart->count * ROW_HEIGHT + 4);
    draw_axis(out, axis, true);
    if (chart->reference_name)
        draw_line(out, "reference", along(axis, chart->reference), 0, along(axis, chart->reference), 100);
    for (int i = 0; i < chart->count; i++)
        draw_bar(out, &chart->bars[i], axis, i);
    str_puts(out, "</svg></div></figure>\n");
}
