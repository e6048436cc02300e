#include "stop/episode_filter.h"

#include <string.h>

#include "base/memory.h"
#include "tree/tree.h"

char *episode_filter_describe(const struct episode_filter *sieve, const struct record *record)
{
    struct str words = {0};
    struct json earlier = record_get(record, "filters");
    if (json_type(earlier) == JSON_STRING && !json_equals(earlier, "none")) {
        str_puts(&words, ", ");
        json_string(earlier, &words);
    }
    if (sieve->min_range)
        str_printf(&words, ", min-range %g", sieve->min_range);
    if (sieve->no_returns)
        str_puts(&words, ", no-returns");
    if (sieve->changed_only)
        str_puts(&words, ", changed-only");
    if (sieve->min_margin)
        str_printf(&words, ", min-margin %g", sieve->min_margin);
    if (sieve->per_stop)
        str_printf(&words, ", per-stop %ld", sieve->per_stop);
    char *text = xstrdup(words.length ? words.data + strlen(", ") : "none");
    str_free(&words);
    return text;
}

static bool keeps_choices(const struct episode_filter *sieve, struct record *record, int length)
{
    struct json snapshots = record_get(record, "snapshots");
    char last[8] = "";
    for (struct json s = json_first(snapshots); s.doc; s = json_next(s))
        if (!json_chars(json_get(s, "best"), last, sizeof last))
            return fail(&record->bad, "a snapshot has no best move");
    if (json_count(snapshots) != length)
        return fail(&record->bad, "--no-returns and --changed-only need a snapshot for each halt reward");

    bool chosen = false, given_up = false, early = false;
    int t = 0;
    for (struct json s = json_first(snapshots); s.doc; s = json_next(s), t++) {
        bool same = json_equals(json_get(s, "best"), last);
        given_up |= chosen && !same;
        chosen |= same;
        early |= same && (t == 0 || t == length / 2);
    }
    return !(sieve->no_returns && given_up) && !(sieve->changed_only && early);
}

bool episode_filter_keeps_tree(const struct episode_filter *sieve, struct record *record,
                               const struct step_reward *step_rewards, int length)
{
    return (!(sieve->no_returns || sieve->changed_only) || keeps_choices(sieve, record, length)) &&
           difficulty_of(step_rewards, length, 0).range >= sieve->min_range - 1e-12;
}

bool episode_filter_keeps_episode(struct episode_filter *sieve, struct record *record,
                                  const struct step_reward *step_rewards, int stop)
{
    for (int t = 0; t <= stop; t++)
        if (fabs(step_rewards[t].advantage) < sieve->min_margin)
            return false;
    if (!sieve->per_stop)
        return true;
    if (!sieve->kept)
        sieve->kept = xcalloc(SPLIT_COUNT * TREE_MAX_EXPANSIONS, sizeof *sieve->kept);
    enum split split;
    return record_split(record, &split) && sieve->kept[SPLIT_COUNT * stop + split]++ < sieve->per_stop;
}
