/* A page's section on people's move times. */
#include <math.h>

#include "base/memory.h"
#include "render/table.h"
#include "report/times.h"

enum { MAIN_CONTROLS = 8, MAX_CURVES = 3, PLY_STRIDE = 10 };

static const char *const FOR_PUBLISHED =
    "Published figures are those of Chess Meta-control, by Yotam Sagiv and Jordan Lei, after Russek et al.: "
    "Lichess games of 600+0 between players rated 2000 or more. They have a mean value of computation of 0.100, "
    "33% of it above 0.005, and a mean move quality of -0.116.";

static struct estimate estimate_of(struct json object)
{
    return (struct estimate){number_at(object, "value"), number_at(object, "lower"),
                             number_at(object, "upper")};
}

static const char *signed_figure(struct page *page, double value, int decimals)
{
    return isnan(value) ? "-" : page_format(page, "%+.*f", decimals, value);
}

/* A figure and how far its interval reaches to either side. */
static void add_estimate(struct table *table, struct page *page, struct json object, int decimals)
{
    struct estimate e = estimate_of(object);
    table_add(table, signed_figure(page, e.value, decimals),
              isnan(e.upper) ? NULL : page_format(page, "\u00b1%.*f", decimals, e.upper - e.value));
}

static struct table table_under(const char *const *headers, int count)
{
    struct table table = {.columns = count};
    for (int i = 0; i < count; i++)
        table_add(&table, headers[i], NULL);
    return table;
}

static enum predictor predictor_of(struct json predictor)
{
    enum predictor p = 0;
    while (p < PREDICTOR_COUNT - 1 && !json_equals(json_get(predictor, "name"), predictors[p].key))
        p++;
    return p;
}

/* Its name, with its fingerprints if the same measure comes from two sources. */
static const char *label_of(struct page *page, struct json scope, struct json predictor)
{
    const char *label = predictors[predictor_of(predictor)].label;
    int namesakes = 0;
    for (struct json other = json_first(json_get(scope, "predictors")); other.doc; other = json_next(other))
        namesakes += predictor_of(other) == predictor_of(predictor);
    for (struct json id = json_first(json_get(predictor, "source")); id.doc && namesakes > 1;
         id = json_next(id))
        label = page_format(page, "%s %s", label, page_value(page, json_value_of(id)));
    return label;
}

/* Curves. A terminal gets their points in words, as the rows of `words`. */

struct plot {
    struct page *page;
    struct table words;
    struct curve curves[MAX_CURVES];
    int count;
};

/* Of an array of objects, those with enough moves. Each has x under `x_key`; its y is the estimate under
 * `y_key`, or a rate, or without a key the object itself. */
static void add_curve(struct plot *plot, const char *name, struct json items, const char *x_key,
                      const char *y_key)
{
    struct point *points = xcalloc(json_count(items) + 1, sizeof *points);
    struct estimate *band = xcalloc(json_count(items) + 1, sizeof *band);
    int count = 0;
    for (struct json item = json_first(items); item.doc; item = json_next(item)) {
        struct json y = y_key ? json_get(item, y_key) : item;
        band[count] = estimate_of(y);
        if (json_type(y) == JSON_NUMBER)
            band[count].value = 100 * number_at(item, y_key);
        points[count] = (struct point){number_at(item, x_key), band[count].value};
        count += !isnan(band[count].value) && number_at(item, "moves") > FEW_MOVES;
    }
    plot->curves[plot->count++] = (struct curve){name, !y_key, points, count, band};
}

static void spell_curve(struct plot *plot, const char *title, const struct curve *curve)
{
    struct page *page = plot->page;
    const char *text = "";
    for (const struct point *p = curve->points; p < curve->points + curve->count; p++)
        if (curve->dots || fmod(p->x, PLY_STRIDE) == 0)
            text = page_format(page, "%s%s%.3g=%.2f", text, *text ? " " : "", p->x, p->y);
    if (*text)
        table_fact(&plot->words, *curve->name ? page_format(page, "  %s", curve->name) : title, text);
}

static void draw(struct plot *plot, const char *title, const char *x_label)
{
    int points = 0;
    for (int i = 0; i < plot->count; i++)
        points += plot->curves[i].count;
    if (plot->page->html && points)
        chart_curves(plot->page->out, title, x_label, plot->curves, plot->count);
    for (int i = 0; i < plot->count; i++) {
        if (!plot->page->html)
            spell_curve(plot, title, &plot->curves[i]);
        free((void *)plot->curves[i].points);
        free((void *)plot->curves[i].band);
    }
    plot->count = 0;
}

static void draw_histogram(struct plot *plot, struct json owner, const char *title, const char *x_label,
                           enum chart_scale scale, double moves)
{
    struct json histogram = json_get(owner, "histogram"), tallies = json_get(histogram, "moves");
    struct point *bins = xcalloc(json_count(tallies) + 1, sizeof *bins);
    struct histogram chart = {title, x_label, scale, number_at(histogram, "width"), bins, 0};
    const char *text = "";
    for (struct json tally = json_first(tallies); tally.doc; tally = json_next(tally), chart.count++) {
        struct point *bin = &bins[chart.count];
        json_double(tally, &bin->y);
        *bin = (struct point){number_at(histogram, "from") + chart.count * chart.width, bin->y / moves};
        text = page_format(plot->page, "%s%s%g=%s", text, *text ? " " : "",
                           scale == SCALE_DOUBLINGS ? exp2(bin->x) : round(1000 * bin->x) / 1000,
                           page_number(plot->page, bin->y, UNIT_PERCENT));
    }
    if (chart.count && plot->page->html)
        chart_histogram(plot->page->out, &chart);
    else if (chart.count)
        table_fact(&plot->words, title, text);
    free(bins);
}

static void draw_predictor(struct plot *plot, struct json scope, struct json predictor, bool pooled)
{
    struct page *page = plot->page;
    const char *label = label_of(page, scope, predictor), *x_label = label;
    if (predictor_of(predictor) <= OPPONENT_CLOCK)
        x_label = page_format(page, pooled ? "%s, as a share of the base time" : "%s, in seconds", label);
    add_curve(plot, "", json_get(predictor, "bins"), "x", NULL);
    draw(plot, page_format(page, "Log time by %s", label), x_label);
    for (struct json part = json_first(json_get(predictor, "by_ply_tertile")); part.doc;
         part = json_next(part))
        add_curve(plot,
                  page_format(page, "ply %s",
                              page_range(page, number_at(part, "first_ply"), number_at(part, "last_ply"),
                                         UNIT_COUNT)),
                  json_get(part, "bins"), "x", NULL);
    draw(plot, "By ply", x_label);
}

static void draw_scope(struct page *page, struct json scope, bool pooled)
{
    struct plot plot = {page, .words = {.columns = 2, .prose = true}};
    struct json first = json_first(json_get(scope, "predictors"));
    page_box(page, "charts");
    draw_histogram(&plot, scope, "Moves by their time", "seconds", SCALE_DOUBLINGS,
                   number_at(scope, "timed_moves"));
    add_curve(&plot, "", json_get(scope, "by_ply"), "ply", "premove_rate");
    draw(&plot, "Premoves by ply, in percent", "ply");
    add_curve(&plot, "", json_get(scope, "by_ply"), "ply", "elasticity");
    draw(&plot, "Elasticity by ply", "ply");
    for (struct json predictor = first; predictor.doc; predictor = json_next(predictor)) {
        const char *label = label_of(page, scope, predictor);
        draw_histogram(&plot, predictor, page_format(page, "Moves by %s", label), label, SCALE_PLAIN,
                       number_at(predictor, "moves"));
    }
    page_end_box(page);
    for (struct json predictor = first; predictor.doc; predictor = json_next(predictor)) {
        page_box(page, "charts pair");
        draw_predictor(&plot, scope, predictor, pooled);
        page_end_box(page);
    }
    if (!plot.words.count)
        return;
    page_note(page, "\nThe curves, as x=y; a histogram's x is where its bin begins.");
    table_write(&plot.words, page);
}

/* Tables */

static void show_predictors(struct page *page, struct json scope, bool pooled)
{
    static const char *const headers[] = {"predictor",       "moves",          "mean",
                                          "r with log time", "adjusted slope", "published r"};
    struct table table = table_under(headers, LENGTH(headers) - !pooled);
    for (struct json item = json_first(json_get(scope, "predictors")); item.doc; item = json_next(item)) {
        if (number_at(item, "moves") <= FEW_MOVES)
            continue;
        double positive = number_at(item, "positive_rate");
        table_add(&table, label_of(page, scope, item), NULL);
        table_add(&table, page_figure(page, item, "moves", UNIT_COUNT), NULL);
        table_add(&table, page_figure(page, item, "mean", UNIT_AMOUNT),
                  isnan(positive)
                      ? NULL
                      : page_format(page, "%s > 0.005", page_number(page, positive, UNIT_PERCENT)));
        add_estimate(&table, page, json_get(item, "correlation"), 3);
        add_estimate(&table, page, json_get(item, "adjusted_slope"), 3);
        if (pooled)
            table_add(&table, signed_figure(page, predictors[predictor_of(item)].published, 2), NULL);
    }
    table_write(&table, page);
}

static const char *name_of(struct page *page, struct json scope)
{
    const char *name = page_field(page, scope, "time_control");
    return *name ? name : page_format(page, "%d s or more", POOLED_BASE);
}

static void show_counts(struct page *page, const struct json *scopes, int count)
{
    static const char *const headers[] = {"time control", "games",    "players",
                                          "moves",        "premoves", "median seconds"};
    struct table table = table_under(headers, LENGTH(headers));
    for (int i = 0; i < count; i++) {
        table_add(&table, name_of(page, scopes[i]), NULL);
        for (int column = 1; column <= 3; column++)
            table_add(&table, page_figure(page, scopes[i], headers[column], UNIT_COUNT), NULL);
        table_add(&table, page_figure(page, scopes[i], "premove_rate", UNIT_PERCENT), NULL);
        table_add(&table, page_figure(page, scopes[i], "median_seconds", UNIT_AMOUNT), NULL);
    }
    table_write(&table, page);
}

static void show_regressions(struct page *page, const struct json *scopes, int count)
{
    static const char *const headers[] = {"time control", "elasticity",  "less ply",
                                          "less player",  "mixed model", "its ply slope"};
    static const char *const keys[] = {"elasticity", "elasticity_less_ply", "elasticity_less_player",
                                       "mixed_elasticity"};
    struct table table = table_under(headers, LENGTH(headers));
    for (int i = 0; i < count; i++) {
        table_add(&table, name_of(page, scopes[i]), NULL);
        for (int column = 0; column < LENGTH(keys); column++)
            add_estimate(&table, page, json_get(scopes[i], keys[column]), 2);
        add_estimate(&table, page, json_get(scopes[i], "mixed_ply_slope"), 4);
    }
    table_write(&table, page);
}

static int by_moves(const void *left, const void *right)
{
    const struct json *a = left, *b = right;
    double difference = number_at(*b, "moves") - number_at(*a, "moves");
    return difference ? (difference > 0) - (difference < 0) : a->index - b->index;
}

static void show_pooled(struct page *page, struct json pooled)
{
    page_subheading(page, page_format(page, "Games of %s", name_of(page, pooled)));
    page_note(page,
              "Log time and log clock are centred within each time control, and clocks are shares of the "
              "base time. A measure's adjusted slope holds clock, ply, legal moves and player fixed.");
    show_predictors(page, pooled, true);
    page_note(page, FOR_PUBLISHED);
    draw_scope(page, pooled, true);
}

/* The pooled games lead, then the time controls with the most moves. The rest are folded away, or counted. */
static void show_summary(struct page *page, struct json summary)
{
    struct json pooled = json_get(summary, "pooled"), list = json_get(summary, "by_time_control");
    struct json *scopes = xcalloc(json_count(list) + 1, sizeof *scopes),
                *controls = scopes + json_present(pooled);
    int count = 0;
    scopes[0] = pooled;
    for (struct json control = json_first(list); control.doc; control = json_next(control))
        controls[count++] = control;
    qsort(controls, count, sizeof *controls, by_moves);
    int shown = MIN(count, MAIN_CONTROLS), rows = shown + json_present(pooled);

    page_heading(page, "Move times");
    page_note(
        page,
        page_format(page,
                    "%s of %s, in %s. A premove took no time by the clock, and counts in no other figure. "
                    "Intervals are 95%%.",
                    page_count(page, number_at(summary, "moves"), "move"),
                    page_count(page, number_at(summary, "games"), "game"),
                    page_count(page, count, "time control")));
    show_counts(page, scopes, rows);
    page_subheading(page, "Elasticity: the slope of log time on the log of the mover's clock");
    page_note(
        page,
        "Then with the ply's median taken from log time; with the player's median in that game taken too; "
        "and in a mixed model with ply and an intercept for each player.");
    show_regressions(page, scopes, rows);
    if (count > shown && page->html) {
        page_fold(page, page_count(page, count - shown, "rarer time control"));
        show_counts(page, controls + shown, count - shown);
        show_regressions(page, controls + shown, count - shown);
        page_end_fold(page);
    } else if (count > shown) {
        page_note(page, page_format(page, "JSON and HTML have %s.",
                                    page_count(page, count - shown, "rarer time control")));
    }
    if (json_present(pooled))
        show_pooled(page, pooled);
    for (int i = 0; i < shown; i++) {
        page_fold(page, page_format(page, "Games of %s", name_of(page, controls[i])));
        show_predictors(page, controls[i], false);
        if (page->html || (!i && !json_present(pooled)))
            draw_scope(page, controls[i], false);
        page_end_fold(page);
    }
    free(scopes);
}

void show_times(struct page *page, const struct json *summaries, int count)
{
    for (int i = 0; i < count; i++)
        show_summary(page, summaries[i]);
}
