#include "engine/info.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { MAX_SCORE = MATE_CP / 2 }; /* of centipawns, and of moves to mate: the two never meet */

struct report {
    long depth, rank, nodes, score_cp;
    bool scored, bound;
    const char *move;
    char sequel[sizeof(struct info_line){0}.sequel];
};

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

static bool next_score(char **rest, bool is_mate, long *score)
{
    if (!next_number(rest, score) || *score <= -MAX_SCORE || *score >= MAX_SCORE)
        return false;
    if (is_mate)
        *score = (*score > 0 ? MATE_CP : -MATE_CP) - *score;
    return true;
}

/* By keyword, since versions differ in their order. False unless the line gives a scored move. */
static bool parse_report(char *line, struct report *report)
{
    *report = (struct report){.rank = 1};
    char *rest, *word = strtok_r(line, " \t", &rest);
    bool ok = word && !strcmp(word, "info");
    while (ok && (word = next_word(&rest)) && strcmp(word, "string") != 0) {
        if (!strcmp(word, "depth"))
            ok = next_number(&rest, &report->depth);
        else if (!strcmp(word, "multipv"))
            ok = next_number(&rest, &report->rank);
        else if (!strcmp(word, "nodes"))
            ok = next_number(&rest, &report->nodes);
        else if (!strcmp(word, "cp") || !strcmp(word, "mate"))
            ok = report->scored = next_score(&rest, *word == 'm', &report->score_cp);
        else if (!strcmp(word, "lowerbound") || !strcmp(word, "upperbound"))
            report->bound = true;
        else if (!strcmp(word, "pv") && (report->move = next_word(&rest)))
            snprintf(report->sequel, sizeof report->sequel, "%s", rest);
    }
    return ok && report->scored && report->move && strlen(report->move) < sizeof(struct info_line){0}.move;
}

static void settle(struct info *info)
{
    if (info->latest_is_sound && info->latest.count >= info->settled.count)
        info->settled = info->latest;
}

static bool continues(const struct info *info, const struct report *report)
{
    const struct info_batch *batch = &info->latest;
    for (int i = 0; i < batch->count; i++)
        if (!strcmp(batch->lines[i].move, report->move))
            return false;
    return report->rank == batch->count + 1 && report->rank <= INFO_MAX_LINES &&
           report->depth == batch->depth && !report->bound &&
           (!info->node_limit || report->nodes < info->node_limit);
}

/* Equal scores keep the engine's order. */
static void insert_by_score(struct info_batch *batch, const struct report *report)
{
    struct info_line *line = batch->lines + batch->count++;
    for (; line > batch->lines && line[-1].score_cp < report->score_cp; line--)
        *line = line[-1];
    snprintf(line->move, sizeof line->move, "%s", report->move);
    snprintf(line->sequel, sizeof line->sequel, "%s", report->sequel);
    line->score_cp = (int)report->score_cp;
}

void info_read(struct info *info, char *line)
{
    struct report report;
    if (!parse_report(line, &report))
        return;
    if (report.rank == 1) {
        if (report.depth > info->latest.depth)
            settle(info);
        info->latest.depth = (int)report.depth;
        info->latest.count = 0;
        info->latest_is_sound = true;
    }
    info->latest_is_sound = info->latest_is_sound && continues(info, &report);
    if (info->latest_is_sound)
        insert_by_score(&info->latest, &report);
}

const struct info_batch *info_result(struct info *info)
{
    settle(info);
    return &info->settled;
}
