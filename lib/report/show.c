#include "report/show.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

struct estimate estimate_at(struct json figures, const char *key)
{
    struct json interval = json_get(json_get(figures, "intervals"), key);
    return (struct estimate){number_at(figures, key), number_at(interval, "lower"),
                             number_at(interval, "upper")};
}

struct point *points_of(struct json curve)
{
    struct point *points = xcalloc(json_count(curve), sizeof *points), *point = points;
    for (struct json pair = json_first(curve); pair.doc; pair = json_next(pair), point++) {
        point->x = point->y = NAN;
        json_double(json_first(pair), &point->x);
        json_double(json_next(json_first(pair)), &point->y);
    }
    return points;
}

struct bar bar_for(struct page *page, const char *name, struct estimate e, enum unit unit)
{
    return (struct bar){name, page_number(page, e.value, unit), e.value, e.lower, e.upper};
}

void chart_against_chance(struct page *page, const struct table_metric *metric, double chance,
                          const struct bar *bars, int count)
{
    const char *key = page_format(page, "random %s", page_number(page, chance, metric->unit));
    chart_intervals(page->out, &(struct bars){metric->chart_title, metric->unit == UNIT_PERCENT,
                                              isnan(chance) ? NULL : key, chance, bars, count});
}

int show_alike(struct page *page, const struct json *summaries, int count, const char *const *keys,
               show_function *show)
{
    const char **marks = xcalloc(count, sizeof *marks); /* each one's values; NULL once it is shown */
    for (int i = 0; i < count; i++) {
        marks[i] = "";
        for (const char *const *key = keys; *key; key++)
            marks[i] = page_format(page, "%s\n%s", marks[i], page_field(page, summaries[i], *key));
    }
    struct json *alike = xcalloc(count, sizeof *alike);
    int sets = 0;
    for (int first = 0; first < count; first++) {
        const char *mark = marks[first];
        int found = 0;
        for (int i = first; mark && i < count; i++)
            if (marks[i] && !strcmp(marks[i], mark))
                alike[found++] = summaries[i], marks[i] = NULL;
        if (found)
            show(page, alike, found), sets++;
    }
    free(alike);
    free(marks);
    return sets;
}
