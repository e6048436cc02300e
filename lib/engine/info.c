#include "engine/info.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* Limits both centipawns and moves to mate, so that the two kinds of score never overlap. */
enum { MAX_SCORE = MATE_CP / 2 };

static char *next_word(char **rest)
{
    return strtok_r(NULL, " \t", rest);
}

static bool next_number(char **rest, long *number)
{
    char *word = next_word(rest), *end;
    if (!word)
        return false;
    *number = strtol(word, &end, 10);
    return !*end;
}

static bool next_score(char **rest, bool is_mate, int *score_cp)
{
    long score;
    if (!next_number(rest, &score) || score <= -MAX_SCORE || score >= MAX_SCORE)
        return false;
    *score_cp = (int)(is_mate ? (score > 0 ? MATE_CP : -MATE_CP) - score : score);
    return true;
}

static bool next_wdl(char **rest, float wdl[static 3])
{
    long parts[3];
    for (int i = 0; i < 3; i++)
        if (!next_number(rest, &parts[i]) || parts[i] < 0 || parts[i] > 1000000)
            return false;
    long sum = MAX(1, parts[0] + parts[1] + parts[2]);
    for (int i = 0; i < 3; i++)
        wdl[i] = (float)parts[i] / (float)sum;
    return true;
}

/* Fields are found by keyword, since their order differs between engine versions. */
bool info_parse(char *line, struct info_report *report)
{
    *report = (struct info_report){.multipv = 1};
    struct pv_line *found = &report->line;
    char *rest, *word = strtok_r(line, " \t", &rest), *move = NULL;
    bool ok = word && !strcmp(word, "info"), scored = false;
    while (ok && (word = next_word(&rest)) && strcmp(word, "string") != 0) {
        if (!strcmp(word, "depth"))
            ok = next_number(&rest, &report->depth);
        else if (!strcmp(word, "multipv"))
            ok = next_number(&rest, &report->multipv);
        else if (!strcmp(word, "nodes"))
            ok = next_number(&rest, &report->nodes);
        else if (!strcmp(word, "cp") || !strcmp(word, "mate"))
            ok = scored = next_score(&rest, *word == 'm', &found->score_cp);
        else if (!strcmp(word, "wdl"))
            ok = next_wdl(&rest, found->wdl);
        else if (!strcmp(word, "lowerbound") || !strcmp(word, "upperbound"))
            report->bound = true;
        else if (!strcmp(word, "pv") && (move = next_word(&rest)))
            snprintf(found->continuation, sizeof found->continuation, "%s", rest);
    }
    return ok && scored && move &&
           snprintf(found->move, sizeof found->move, "%s", move) < (int)sizeof found->move;
}

static void accept_latest(struct info *info)
{
    if (info->latest_is_valid && info->latest.count >= info->accepted.count)
        info->accepted = info->latest;
}

/* Is this line a valid next PV of the set that is being read? */
static bool extends_latest(const struct info *info, const struct info_report *report)
{
    const struct pv_set *set = &info->latest;
    for (int i = 0; i < set->count; i++)
        if (!strcmp(set->lines[i].move, report->line.move))
            return false;
    return report->multipv == set->count + 1 && report->multipv <= INFO_MAX_LINES &&
           report->depth == set->depth && !report->bound &&
           (!info->node_limit || report->nodes < info->node_limit);
}

/* Equal scores keep the engine's order. */
static void insert_by_score(struct pv_set *set, const struct pv_line *found)
{
    struct pv_line *line = set->lines + set->count++;
    for (; line > set->lines && line[-1].score_cp < found->score_cp; line--)
        *line = line[-1];
    *line = *found;
}

void info_read(struct info *info, char *line)
{
    struct info_report report;
    if (!info_parse(line, &report))
        return;
    if (report.multipv == 1) {
        if (report.depth > info->latest.depth)
            accept_latest(info);
        info->latest.depth = (int)report.depth;
        info->latest.count = 0;
        info->latest_is_valid = true;
    }
    info->latest_is_valid = info->latest_is_valid && extends_latest(info, &report);
    if (info->latest_is_valid)
        insert_by_score(&info->latest, &report.line);
}

const struct pv_set *info_result(struct info *info)
{
    accept_latest(info);
    return &info->accepted;
}
