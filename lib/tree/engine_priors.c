#include "tree/engine_priors.h"

#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "engine/info.h"

static bool reset_if_new_search(struct engine_priors *priors, const char *line)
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
    if (reset_if_new_search(priors, line) || !info_parse(line, &report) || report.multipv < 1 ||
        report.multipv >= MAX_MOVES)
        return;
    const float *wdl = report.line.wdl;
    if (wdl[0] + wdl[1] + wdl[2] == 0 ||
        !read_move(priors, report.line.move, strlen(report.line.move), &move))
        return;
    priors->moves[report.multipv - 1] =
        (struct move_prior){move, 1.0 / (double)report.multipv, {wdl[0], wdl[2]}};
    priors->count = MAX(priors->count, (int)report.multipv);
}

/* Returns the number after a label such as "(Q:", or NAN if there is none, as in "(WL:  -.-----)". */
static double number_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    if (!at)
        return NAN;
    char *end;
    double number = strtod(at + strlen(label), &end);
    return end > at + strlen(label) && isfinite(number) ? number : NAN;
}

/* lc0 prints a line for each move, and one that begins with "node" for the position itself:
 *   info string e2e4 (322) N: 54 (+ 0) (P: 25.00%) (WL: 0.30000) (D: 0.500) ... (Q: 0.31000) ...
 * N is the visit count, P the prior, WL is win - loss, and D is the probability of a draw. */
void engine_priors_read_lc0(void *listener, char *line)
{
    static const char prefix[] = "info string ";
    struct engine_priors *priors = listener;
    if (reset_if_new_search(priors, line) || strncmp(line, prefix, strlen(prefix)) != 0)
        return;
    const char *word = line + strlen(prefix);
    double prior = number_after(word, "(P:") / 100, value = number_after(word, "(WL:"),
           draw = number_after(word, "(D:");
    /* Use Q if WL or D is missing, or if there are no visits, for which some versions print zeros. */
    if (isnan(value) || isnan(draw) || number_after(word, " N:") == 0)
        value = number_after(word, "(Q:"), draw = 0;
    if (isnan(value))
        return;
    double decisive = 1 - fmin(1, fmax(0, draw)), win = fmin(decisive, fmax(0, (decisive + value) / 2));
    struct move_prior entry = {.prior = prior, .wdl = {(float)win, (float)(decisive - win)}};

    if (!strncmp(word, "node ", strlen("node ")))
        priors->position_wdl = entry.wdl, priors->has_position_wdl = true;
    if (!(prior >= 0) || !read_move(priors, word, strcspn(word, " "), &entry.move))
        return;
    int i = 0; /* a long search prints its table more than once */
    while (i < priors->count && !same_move(priors->moves[i].move, entry.move))
        i++;
    priors->moves[i] = entry;
    priors->count = MAX(priors->count, i + 1);
}

bool engine_priors_finish(struct engine_priors *priors)
{
    struct move_prior *list = priors->moves;
    int kept = 0;
    for (int i = 0; i < priors->count; i++) {
        struct move_prior entry = list[i];
        bool is_new = !is_null_move(entry.move);
        for (int j = 0; j < kept; j++)
            is_new &= !same_move(list[j].move, entry.move);
        if (!is_new)
            continue;
        int at = kept++;
        for (; at && list[at - 1].prior < entry.prior; at--)
            list[at] = list[at - 1];
        list[at] = entry;
    }
    if (!priors->has_position_wdl)
        priors->position_wdl = list[0].wdl;
    return (priors->count = kept) > 0;
}
