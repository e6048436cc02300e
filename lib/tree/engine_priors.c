#include "tree/engine_priors.h"

#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "engine/info.h"

static bool begins(struct engine_priors *priors, const char *line)
{
    if (!line)
        *priors = (struct engine_priors){.board = priors->board};
    return !line;
}

static bool read_move(const struct engine_priors *priors, const char *text, size_t length, struct move *move)
{
    return uci_move_parse(text, length, move) &&
           lichess_move_read(priors->board, text, length, move, &(struct error){0});
}

void engine_priors_read_multipv(void *listener, char *line)
{
    struct engine_priors *priors = listener;
    struct info_report report;
    struct move move;
    if (begins(priors, line) || !info_parse(line, &report) || report.rank < 1 || report.rank >= MAX_MOVES)
        return;
    const float *wdl = report.line.wdl;
    if (wdl[0] + wdl[1] + wdl[2] == 0 ||
        !read_move(priors, report.line.move, strlen(report.line.move), &move))
        return;
    priors->moves[report.rank - 1] = (struct move_prior){move, 1.0 / (double)report.rank, {wdl[0], wdl[2]}};
    priors->count = MAX(priors->count, (int)report.rank);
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

void engine_priors_read_lc0(void *listener, char *line)
{
    static const char prefix[] = "info string ";
    struct engine_priors *priors = listener;
    if (begins(priors, line) || strncmp(line, prefix, strlen(prefix)) != 0)
        return;
    const char *word = line + strlen(prefix);
    double prior = figure(word, "(P:") / 100, value = figure(word, "(WL:"), draw = figure(word, "(D:");
    if (isnan(value) || isnan(draw) ||
        figure(word, " N:") == 0) /* with no visit, some versions print zeros */
        value = figure(word, "(Q:"), draw = 0;
    if (isnan(value))
        return;
    double decisive = 1 - fmin(1, fmax(0, draw)), win = fmin(decisive, fmax(0, (decisive + value) / 2));
    struct move_prior opinion = {.prior = prior, .wdl = {(float)win, (float)(decisive - win)}};

    if (!strncmp(word, "node ", strlen("node ")))
        priors->own = opinion.wdl, priors->has_own = true;
    if (!(prior >= 0) || !read_move(priors, word, strcspn(word, " "), &opinion.move))
        return;
    int i = 0; /* a long search prints its table more than once */
    while (i < priors->count && !same_move(priors->moves[i].move, opinion.move))
        i++;
    priors->moves[i] = opinion;
    priors->count = MAX(priors->count, i + 1);
}

bool engine_priors_finish(struct engine_priors *priors)
{
    struct move_prior *list = priors->moves;
    int kept = 0;
    for (int i = 0; i < priors->count; i++) {
        struct move_prior opinion = list[i];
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
    if (!priors->has_own)
        priors->own = list[0].wdl;
    return (priors->count = kept) > 0;
}
