#include "arena/leaderboard.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "stats/fide.h"
#include "stats/performance_rating.h"

enum { PEER_GAP = 600 };

struct mean {
    double sum, count;
};

/* Games against far weaker or stronger players are short, so they count only if there are no others. */
static void find_costs(const struct leaderboard *board)
{
    const struct standings *s = board->standings;
    struct mean(*means)[2] = xcalloc(s->count, sizeof *means);
    for (const struct game_result *game = s->games; game < s->games + s->game_count; game++) {
        bool peers = fabs(game->sides[WHITE]->glicko.rating - game->sides[BLACK]->glicko.rating) <= PEER_GAP;
        for (enum color color = WHITE; color <= BLACK; color++) {
            struct mean *mean = &means[game->sides[color]->index][peers];
            if (!isnan(game->cost[color]))
                mean->sum += game->cost[color], mean->count++;
        }
    }
    for (int i = 0; i < s->count; i++) {
        struct mean mean = means[i][means[i][true].count > 0];
        board->rows[i].cost_per_game = mean.count ? mean.sum / mean.count : NAN;
    }
    free(means);
}

static char *label_of(const struct standings *s, const struct rated_player *c)
{
    for (int i = 0; i < s->count && *c->traits[SELECTION]; i++)
        if (s->contestants[i] != c && !strcmp(s->contestants[i]->traits[NAME], c->traits[NAME]))
            return xformat("%s #%s", c->traits[NAME], c->traits[FINGERPRINT]);
    return xstrdup(c->traits[NAME]);
}

static struct leaderboard_row row_of(const struct leaderboard *board, const struct rated_player *c)
{
    const char *scale = board->settings.scale;
    double rating = c->glicko.rating, margin = 1.96 * c->glicko.deviation;
    bool classical = c->linked && scale && !strcmp(scale, LICHESS_CLASSICAL);
    return (struct leaderboard_row){c,
                                    label_of(board->standings, c),
                                    c->has_lower_bound ? rating - margin : NAN,
                                    c->has_upper_bound ? rating + margin : NAN,
                                    classical ? fide_estimate(rating) : NAN,
                                    NAN};
}

static int falling(double a, double b)
{
    return (a < b) - (a > b);
}

/* A rating that no anchor holds down says nothing beside the others, so it comes after them. */
static int by_rank(const void *left, const void *right, void *sort)
{
    const struct leaderboard_row *a = left, *b = right;
    const struct rated_player *p = a->contestant, *q = b->contestant;
    int legal = falling(rated_player_legal_rate(p), rated_player_legal_rate(q));
    int cost = falling(fmax(a->cost_per_game, -1), fmax(b->cost_per_game, -1));
    const int orders[] = {*(int *)sort == SORT_COST    ? cost
                          : *(int *)sort == SORT_LEGAL ? legal
                                                       : 0,
                          falling(p->linked, q->linked),
                          falling(fmax(p->glicko.rating, -INFINITY), fmax(q->glicko.rating, -INFINITY)),
                          legal};
    for (int i = 0; i < LENGTH(orders); i++)
        if (orders[i])
            return orders[i];
    return rated_player_order(p, q);
}

bool leaderboard_make(struct leaderboard *board, struct standings *s,
                      const struct leaderboard_settings *settings, struct error *err)
{
    *board = (struct leaderboard){*settings, s, .rows = xcalloc(s->count, sizeof *board->rows)};
    if (!ratings_choose_scale(s, settings->scale, &board->settings.scale, err))
        return false;
    ratings_compute(s, settings->system, board->settings.scale);
    if (s->unrated)
        note("the ply limit leaves %ld games unrated", s->unrated);
    for (; board->count < s->count; board->count++)
        board->rows[board->count] = row_of(board, s->contestants[board->count]);
    find_costs(board);
    qsort_r(board->rows, board->count, sizeof *board->rows, by_rank, &board->settings.sort);
    return true;
}

void leaderboard_free(struct leaderboard *board)
{
    for (int i = 0; i < board->count; i++)
        free(board->rows[i].label);
    free(board->rows);
}

static void emit_traits(const struct rated_player *c, struct str *out)
{
    static const char *const keys[PLAYER_FIELDS] = {"player",  "fingerprint", "selection", "prompt_id",
                                                    "context", "kind",        "vendor",    "publish_date"};
    for (int i = 0; i < PLAYER_FIELDS; i++)
        emit_string(out, keys[i], *c->traits[i] ? c->traits[i] : NULL);
    emit_bool(out, "constrained", !strcmp(c->traits[SELECTION], "legal-rerank"));
    emit_bool(out, "is_engine", choice_index("random|material|stockfish|rung|uci", c->traits[KIND]) >= 0);
}

static void emit_row(const struct leaderboard *board, const struct leaderboard_row *row, int rank,
                     struct str *out)
{
    const struct rated_player *c = row->contestant;
    double games = (double)rated_player_games(c);
    emit_open(out, NULL, '{');
    emit_long(out, "rank", rank);
    emit_string(out, "player_id", row->label);
    emit_elo(out, "rating", c->glicko.rating);
    emit_double(out, "fide_estimate", row->fide);
    emit_elo(out, "rating_deviation", c->glicko.deviation);
    emit_elo(out, "confidence_low", row->lower);
    emit_elo(out, "confidence_high", row->upper);
    emit_choice(out, "system", SYSTEM_WORDS, board->settings.system);
    emit_string(out, "scale", board->settings.scale);
    emit_bool(out, "is_anchor", c->anchor);
    emit_bool(out, "is_linked", c->linked);
    emit_bool(out, "is_frozen", !c->anchor && c->glicko.deviation < FROZEN_DEVIATION);
    emit_long(out, "games_played", rated_player_games(c));
    emit_long(out, "wins", c->wins);
    emit_long(out, "losses", c->losses);
    emit_long(out, "draws", c->draws);
    emit_long(out, "aborted_games", c->aborted);
    emit_double(out, "win_rate", (double)c->wins / games);
    emit_double(out, "legal_move_rate", rated_player_legal_rate(c));
    emit_double(out, "forfeit_rate", (double)c->forfeits / games);
    emit_double(out, "avg_cost_per_game", row->cost_per_game);
    emit_double(out, "total_cost", c->total_cost);
    emit_traits(c, out);
    emit_close(out, '}');
}

int leaderboard_emit(const struct leaderboard *board, const char *separator, struct str *out)
{
    struct str line = {0};
    int rank = 0;
    for (const struct leaderboard_row *row = board->rows; row < board->rows + board->count; row++)
        if (row_is_shown(board, row)) {
            str_clear(&line);
            emit_row(board, row, ++rank, &line);
            str_printf(out, "%s%s", line.data, separator);
        }
    str_free(&line);
    return rank;
}
