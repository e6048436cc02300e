#include "arena/ratings.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "player/player.h"

static long anchor_games(const struct standings *s, const char *scale)
{
    long games = 0;
    for (int i = 0; i < s->count; i++)
        if (!isnan(rated_player_declared(s->contestants[i], scale)))
            games += rated_player_games(s->contestants[i]);
    return games;
}

bool ratings_choose_scale(const struct standings *s, const char *asked, const char **scale, struct error *err)
{
    struct anchor wanted;
    const char *commonest = NULL;
    long most = -1;
    bool several = false;
    anchor_set_scale(&wanted, asked ? asked : "");
    for (int i = 0; i < s->count; i++)
        for (int j = 0; j < s->contestants[i]->declaration_count; j++) {
            *scale = s->contestants[i]->declarations[j].scale;
            if (!strcmp(*scale, wanted.scale))
                return true;
            long games = anchor_games(s, *scale);
            several |= commonest && strcmp(*scale, commonest) != 0;
            if (!commonest || games > most || (games == most && strcmp(*scale, commonest) < 0))
                commonest = *scale, most = games;
        }
    if (several && !asked)
        note("the anchors are on several scales, and only those on %s are fixed; --scale picks another",
             commonest);
    *scale = commonest;
    return !asked || fail(err, "no anchor is on the scale %s%s%s", wanted.scale,
                          commonest ? "; some are on " : "", commonest ? commonest : "");
}

void ratings_advance(const struct game_result *game)
{
    const struct glicko_game seen[] = {{game->sides[BLACK]->glicko, game->points},
                                       {game->sides[WHITE]->glicko, 1 - game->points}};
    for (enum color color = WHITE; color <= BLACK; color++)
        if (!game->sides[color]->anchor)
            game->sides[color]->glicko = glicko_update(game->sides[color]->glicko, &seen[color], 1);
}

static int by_name(const void *a, const void *b)
{
    return rated_player_order(*(struct rated_player *const *)a, *(struct rated_player *const *)b);
}

/* Players go in by name, so that not even the rounding depends on the order of the games. */
struct fitted_rating *ratings_fit(const struct standings *s)
{
    int n = s->count, place[MAX_RATED_PLAYERS];
    struct rated_player *sorted[MAX_RATED_PLAYERS];
    struct fitted_rating *players = xcalloc(n, sizeof *players), *by_index = xcalloc(n, sizeof *by_index);
    double *points = xcalloc((size_t)n * n, sizeof *points);
    qsort(memcpy(sorted, s->contestants, sizeof sorted), n, sizeof *sorted, by_name);
    for (int i = 0; i < n; i++) {
        place[sorted[i]->index] = i;
        players[i] = (struct fitted_rating){.fixed = sorted[i]->anchor, .rating = sorted[i]->glicko.rating};
    }
    for (const struct game_result *game = s->games; game < s->games + s->game_count; game++) {
        if (game->unrated)
            continue;
        int white = place[game->sides[WHITE]->index], black = place[game->sides[BLACK]->index];
        points[white * n + black] += game->points;
        points[black * n + white] += 1 - game->points;
    }
    elo_mle_fit(players, n, points);
    for (int i = 0; i < n; i++)
        by_index[i] = players[place[i]];
    free(players);
    free(points);
    return by_index;
}

static void adopt_fit(struct standings *s)
{
    struct fitted_rating *fitted = ratings_fit(s);
    for (int i = 0; i < s->count; i++) {
        struct rated_player *c = s->contestants[i];
        bool known = c->anchor || rated_player_games(c);
        c->glicko = (struct glicko){fitted[i].rating, known ? fitted[i].deviation : NAN, NAN};
        c->has_lower_bound = fitted[i].has_lower_bound, c->has_upper_bound = fitted[i].has_upper_bound;
    }
    free(fitted);
}

static void find_links(struct standings *s)
{
    for (bool spread = true; spread;) {
        spread = false;
        for (const struct game_result *game = s->games; game < s->games + s->game_count; game++)
            if (!game->unrated && game->sides[WHITE]->linked != game->sides[BLACK]->linked)
                spread = game->sides[WHITE]->linked = game->sides[BLACK]->linked = true;
    }
}

void ratings_begin(struct standings *s, const char *scale)
{
    for (int i = 0; i < s->count; i++) {
        struct rated_player *c = s->contestants[i];
        double declared = rated_player_declared(c, scale);
        c->linked = c->anchor = !isnan(declared);
        c->has_lower_bound = c->has_upper_bound = true;
        c->glicko = c->anchor ? (struct glicko){declared, ANCHOR_DEVIATION, NAN} : GLICKO_NEWCOMER;
    }
}

static bool is_rateable(const struct rated_player *c)
{
    return c->anchor || are_rateable(rated_player_games(c), c->at_ply_limit, c->cut_off);
}

static void choose_rated_games(struct standings *s)
{
    for (struct game_result *game = s->games; game < s->games + s->game_count; game++) {
        game->unrated = game->cut_off || !is_rateable(game->sides[WHITE]) || !is_rateable(game->sides[BLACK]);
        s->unrated += game->unrated;
        game->sides[WHITE]->rated_games += !game->unrated;
        game->sides[BLACK]->rated_games += !game->unrated;
    }
}

void ratings_compute(struct standings *s, enum system system, const char *scale)
{
    ratings_begin(s, scale);
    choose_rated_games(s);
    find_links(s);
    if (system == SYSTEM_MLE)
        adopt_fit(s);
    for (size_t i = 0; system == SYSTEM_GLICKO2 && i < s->game_count; i++)
        if (!s->games[i].unrated)
            ratings_advance(&s->games[i]);
    for (int i = 0; i < s->count; i++) {
        struct rated_player *c = s->contestants[i];
        if (!c->anchor && rated_player_games(c) && !c->rated_games)
            c->glicko = (struct glicko){NAN, NAN, NAN};
    }
}
