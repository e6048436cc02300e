#include "tree/engine_priors.h"

#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "engine/info.h"

static bool begins(struct hearing *hearing, const char *line)
{
    if (!line)
        *hearing = (struct hearing){.board = hearing->board};
    return !line;
}

static bool read_move(const struct hearing *hearing, const char *text, size_t length, struct move *move)
{
    return uci_move_parse(text, length, move) &&
           lichess_move_read(hearing->board, text, length, move, &(struct error){0});
}

void hear_ranks(void *listener, char *line)
{
    struct hearing *hearing = listener;
    struct info_report report;
    struct move move;
    if (begins(hearing, line) || !info_parse(line, &report) || report.rank < 1 || report.rank >= MAX_MOVES)
        return;
    const float *wdl = report.line.wdl;
    if (wdl[0] + wdl[1] + wdl[2] == 0 ||
        !read_move(hearing, report.line.move, strlen(report.line.move), &move))
        return;
    hearing->opinions[report.rank - 1] = (struct opinion){move, 1.0 / (double)report.rank, {wdl[0], wdl[2]}};
    hearing->count = MAX(hearing->count, (int)report.rank);
}

/* The number after a label such as "(Q:"; NAN if there is none, as in "(WL:  -.-----)". */
static double figure(const char *line, const char *label)
{
    const char *place = strstr(line, label);
    if (!place)
        return NAN;
    char *end;
    double number = strtod(place + strlen(label), &end);
    return end > place + strlen(label) && isfinite(number) ? number : NAN;
}

void hear_move_stats(void *listener, char *line)
{
    static const char prefix[] = "info string ";
    struct hearing *hearing = listener;
    if (begins(hearing, line) || strncmp(line, prefix, strlen(prefix)) != 0)
        return;
    const char *word = line + strlen(prefix);
    double prior = figure(word, "(P:") / 100, value = figure(word, "(WL:"), draw = figure(word, "(D:");
    if (isnan(value) || isnan(draw) ||
        figure(word, " N:") == 0) /* with no visit, some versions print zeros */
        value = figure(word, "(Q:"), draw = 0;
    if (isnan(value))
        return;
    double decisive = 1 - fmin(1, fmax(0, draw)), win = fmin(decisive, fmax(0, (decisive + value) / 2));
    struct opinion opinion = {.prior = prior, .chances = {(float)win, (float)(decisive - win)}};

    if (!strncmp(word, "node ", strlen("node ")))
        hearing->own = opinion.chances, hearing->has_own = true;
    if (!(prior >= 0) || !read_move(hearing, word, strcspn(word, " "), &opinion.move))
        return;
    int i = 0; /* a long search prints its table more than once */
    while (i < hearing->count && !same_move(hearing->opinions[i].move, opinion.move))
        i++;
    hearing->opinions[i] = opinion;
    hearing->count = MAX(hearing->count, i + 1);
}

bool hearing_end(struct hearing *hearing)
{
    struct opinion *list = hearing->opinions;
    int kept = 0;
    for (int i = 0; i < hearing->count; i++) {
        struct opinion opinion = list[i];
        bool fresh = !is_null_move(opinion.move);
        for (int j = 0; j < kept; j++)
            fresh &= !same_move(list[j].move, opinion.move);
        if (!fresh)
            continue;
        int place = kept++;
        for (; place && list[place - 1].prior < opinion.prior; place--)
            list[place] = list[place - 1];
        list[place] = opinion;
    }
    if (!hearing->has_own)
        hearing->own = list[0].chances;
    return (hearing->count = kept) > 0;
}
