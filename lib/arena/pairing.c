#include "arena/pairing.h"

#include <math.h>

#include "arena/ratings.h"
#include "base/memory.h"

enum { WIDE_WINDOW = 600, NARROW_WINDOW = 300, KNOWN_DEVIATION = 100 };
enum { SETTLED_DEVIATION = 70, MAX_SETTLED_GAMES = 10, STRONG_REASONER = 1000 };
enum { HOPELESS = -200, PROVING_GAMES = 5, MAX_ABORTS = 2 };

void pairing_begin(struct pairing *p)
{
    p->series = xcalloc((size_t)p->count * p->count / 2, sizeof *p->series);
    for (struct entrant *a = p->entrants; a < p->entrants + p->count; a++)
        for (struct entrant *b = p->entrants; b < p->entrants + p->count; b++)
            if (!a->anchor && (b->anchor || rated_player_order(a->contestant, b->contestant) < 0)) {
                int rounds = 2 * (int)(b->anchor ? p->quotas.anchor_games : p->quotas.model_games);
                p->series[p->series_count++] =
                    (struct match){a, b, xcalloc(rounds, sizeof(struct round)), .rounds = rounds};
            }
}

void pairing_free(struct pairing *p)
{
    for (int i = 0; i < p->series_count; i++)
        free(p->series[i].slots);
    free(p->series);
}

/* A game that was cut short waits for the others, since its position may be the cause. */
static void find_next(struct match *s)
{
    int fewest = MAX_ABORTS;
    s->next = s->rounds;
    for (int round = 0; round < s->rounds && fewest; round++)
        if (!s->slots[round].taken && s->slots[round].aborts < fewest)
            s->next = round, fewest = s->slots[round].aborts;
}

void match_take(struct match *s, int round)
{
    s->slots[round].taken = true;
    s->first->games++, s->second->games++;
    if (s->second->anchor) {
        struct entrant *e = s->first;
        double rating = s->second->contestant->glicko.rating;
        e->weakest_met = e->anchor_games ? fmin(e->weakest_met, rating) : rating;
        e->strongest_met = e->anchor_games ? fmax(e->strongest_met, rating) : rating;
        e->anchor_games++;
    }
    find_next(s);
}

void match_release(struct match *s, int round)
{
    s->slots[round] = (struct round){false, s->slots[round].aborts + 1};
    s->first->games--, s->second->games--;
    s->first->anchor_games -= s->second->anchor;
    find_next(s);
}

void match_score(struct match *s, const struct game_result *game)
{
    double points = game->sides[WHITE] == s->first->contestant ? game->points : 1 - game->points;
    s->games++;
    s->beaten[0] |= points == 0, s->beaten[1] |= points == 1;
    s->first->settled_games += s->first->contestant->glicko.deviation < SETTLED_DEVIATION;
    s->second->settled_games += s->second->contestant->glicko.deviation < SETTLED_DEVIATION;
}

struct match *pairing_find(const struct pairing *p, const struct game_result *game)
{
    for (struct match *s = p->series; s < p->series + p->series_count; s++)
        for (enum color color = WHITE; color <= BLACK; color++)
            if (s->first->contestant == game->sides[color] && s->second->contestant == game->sides[!color])
                return s;
    return NULL;
}

static long cap_of(const struct pairing *p, const struct entrant *e)
{
    long cap = p->quotas.reasoning_games;
    return e->rating > STRONG_REASONER ? cap + cap / 2 : cap;
}

long pairing_most_games(const struct pairing *p, const struct entrant *e)
{
    long games = 0;
    for (const struct match *s = p->series; s < p->series + p->series_count; s++)
        for (int round = 0; round < s->rounds && (s->first == e || s->second == e); round++)
            games += !s->slots[round].taken;
    return e->reasons ? MIN(games, MAX(0, p->quotas.reasoning_games * 3 / 2 - e->games)) : games;
}

static bool can_play(const struct pairing *p, const struct entrant *e)
{
    return !e->withdrawn && (!e->reasons || e->games < cap_of(p, e));
}

static bool can_challenge(const struct entrant *e)
{
    return !e->anchor && e->contestant->glicko.deviation >= FROZEN_DEVIATION &&
           e->settled_games < MAX_SETTLED_GAMES;
}

static bool must_prove_itself(const struct match *s, const struct entrant *e)
{
    bool proven = s->games >= PROVING_GAMES && !s->beaten[e == s->second];
    return !e->games || (rated_player_legal_rate(e->contestant) < 0.98 && e->rating > HOPELESS && !proven);
}

/* A player far below every anchor that it has met may be any amount weaker, and only a lower anchor can tell.
 * The same holds above. */
static bool would_bracket(const struct entrant *e, const struct entrant *anchor)
{
    return anchor->anchor && e->anchor_games &&
           ((e->rating < e->weakest_met - NARROW_WINDOW && anchor->rating < e->weakest_met) ||
            (e->rating > e->strongest_met + NARROW_WINDOW && anchor->rating > e->strongest_met));
}

/* How much a game is wanted: by the first of these that differs. */
struct claim {
    enum { NONE, FAR_BUT_NEEDED, ORDINARY, BRACKETING, AGAINST_RANDOM, SECOND_OF_PAIR } kind;
    double need, nearness;
};

static bool outranks(struct claim a, struct claim b)
{
    return a.kind != b.kind ? a.kind > b.kind : a.need != b.need ? a.need > b.need : a.nearness > b.nearness;
}

static struct claim claim_of(const struct match *s, const struct entrant *e, const struct entrant *opponent)
{
    double deviation = e->contestant->glicko.deviation, gap = fabs(e->rating - opponent->rating);
    bool near = gap <= (deviation < KNOWN_DEVIATION ? NARROW_WINDOW : WIDE_WINDOW);
    struct claim claim = {NONE, deviation / (1 + e->price / 2), -gap - fmin(200 * opponent->price, 400)};
    if (s->slots[s->next ^ 1].taken)
        claim.kind = SECOND_OF_PAIR;
    else if (!can_challenge(e))
        claim.kind = NONE;
    else if (opponent->random && (near || must_prove_itself(s, e)))
        claim.kind = AGAINST_RANDOM;
    else if (would_bracket(e, opponent))
        claim.kind = BRACKETING;
    else if (near || !e->games || (opponent->anchor && !e->anchor_games))
        claim.kind = near ? ORDINARY : FAR_BUT_NEEDED;
    return claim;
}

struct match *pairing_choose(const struct pairing *p, double dollars)
{
    struct match *chosen = NULL;
    struct claim best = {NONE, INFINITY, 0};
    for (struct match *s = p->series; s < p->series + p->series_count; s++) {
        if (s->next == s->rounds || !can_play(p, s->first) || !can_play(p, s->second) ||
            match_price(s) + fmax(s->first->margin, s->second->margin) > fmax(dollars, 0))
            continue;
        const struct claim claims[] = {claim_of(s, s->first, s->second), claim_of(s, s->second, s->first)};
        for (int i = 0; i < LENGTH(claims); i++)
            if (claims[i].kind && outranks(claims[i], best))
                best = claims[i], chosen = s;
    }
    return chosen;
}
