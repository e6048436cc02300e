#include "stop/episode_filter.h"

#include <string.h>

#include "base/memory.h"
#include "tree/tree.h"

char *episode_filter_describe(const struct episode_filter *filters, const struct record *record)
{
    struct str words = {0};
    struct json earlier = record_get(record, "filters");
    if (json_type(earlier) == JSON_STRING && !json_equals(earlier, "none")) {
        str_puts(&words, ", ");
        json_string(earlier, &words);
    }
    if (filters->min_range)
        str_printf(&words, ", min-range %g", filters->min_range);
    if (filters->no_returns)
        str_puts(&words, ", no-returns");
    if (filters->changed_only)
        str_puts(&words, ", changed-only");
    if (filters->min_margin)
        str_printf(&words, ", min-margin %g", filters->min_margin);
    if (filters->per_stop)
        str_printf(&words, ", per-stop %ld", filters->per_stop);
    char *text = xstrdup(words.length ? words.data + strlen(", ") : "none");
    str_free(&words);
    return text;
}

/* Applies no_returns and changed_only, by finding the steps at which the final best move was best. */
static bool passes_best_move_filters(const struct episode_filter *filters, struct record *record, int length)
{
    struct json snapshots = record_get(record, "snapshots");
    char final_best[8] = "";
    for (struct json s = json_first(snapshots); s.doc; s = json_next(s))
        if (!json_chars(json_get(s, "best"), final_best, sizeof final_best))
            return fail(&record->bad, "a snapshot has no best move");
    if (json_count(snapshots) != length)
        return fail(&record->bad, "--no-returns and --changed-only need a snapshot for each halt reward");

    bool chosen = false, abandoned = false, early = false;
    int t = 0;
    for (struct json s = json_first(snapshots); s.doc; s = json_next(s), t++) {
        bool same = json_equals(json_get(s, "best"), final_best);
        abandoned |= chosen && !same;
        chosen |= same;
        early |= same && (t == 0 || t == length / 2);
    }
    return !(filters->no_returns && abandoned) && !(filters->changed_only && early);
}

bool episode_filter_keeps_tree(const struct episode_filter *filters, struct record *record,
                               const struct step_reward *step_rewards, int length)
{
    return (!(filters->no_returns || filters->changed_only) ||
            passes_best_move_filters(filters, record, length)) &&
           difficulty_of(step_rewards, length, 0).range >= filters->min_range - 1e-12;
}

bool episode_filter_keeps_episode(struct episode_filter *filters, struct record *record,
                                  const struct step_reward *step_rewards, int stop)
{
    for (int t = 0; t <= stop; t++)
        if (fabs(step_rewards[t].advantage) < filters->min_margin)
            return false;
    if (!filters->per_stop)
        return true;
    if (!filters->kept)
        filters->kept = xcalloc(SPLIT_COUNT * TREE_MAX_EXPANSIONS, sizeof *filters->kept);
    enum split split;
    return record_split(record, &split) && filters->kept[SPLIT_COUNT * stop + split]++ < filters->per_stop;
}
