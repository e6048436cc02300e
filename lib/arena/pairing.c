#include "arena/pairing.h"

#include <math.h>

#include "arena/ratings.h"
#include "base/memory.h"

/* The constants of the rules in pairing.h. Ratings, windows and deviations are in Elo points. */
enum { WIDE_WINDOW = 600, NARROW_WINDOW = 300, NARROW_WINDOW_DEVIATION = 100 };
enum { SETTLED_DEVIATION = 70, MAX_SETTLED_GAMES = 10, STRONG_REASONING_RATING = 1000 };
enum { RANDOM_TEST_MIN_RATING = -200, RANDOM_TEST_GAMES = 5, MAX_ABORTS = 2 };

void pairing_begin(struct pairing *p)
{
    p->matches = xcalloc((size_t)p->count * p->count / 2, sizeof *p->matches);
    for (struct entrant *a = p->entrants; a < p->entrants + p->count; a++)
        for (struct entrant *b = p->entrants; b < p->entrants + p->count; b++)
            if (!a->anchor && (b->anchor || rated_player_order(a->player, b->player) < 0)) {
                int rounds = 2 * (int)(b->anchor ? p->quotas.anchor_games : p->quotas.model_games);
                p->matches[p->match_count++] =
                    (struct match){a, b, xcalloc(rounds, sizeof(struct round)), .rounds = rounds};
            }
}

void pairing_free(struct pairing *p)
{
    for (int i = 0; i < p->match_count; i++)
        free(p->matches[i].slots);
    free(p->matches);
}

/* Chooses the first free round with the fewest aborts. An aborted game waits until the match's other games
 * are taken, since its opening may have caused the failure. */
static void find_next_round(struct match *m)
{
    int fewest = MAX_ABORTS;
    m->next = m->rounds;
    for (int round = 0; round < m->rounds && fewest; round++)
        if (!m->slots[round].taken && m->slots[round].aborts < fewest)
            m->next = round, fewest = m->slots[round].aborts;
}

void match_claim_round(struct match *m, int round)
{
    m->slots[round].taken = true;
    m->first->games++, m->second->games++;
    if (m->second->anchor) {
        struct entrant *e = m->first;
        double rating = m->second->player->glicko.rating;
        e->weakest_anchor = e->anchor_games ? fmin(e->weakest_anchor, rating) : rating;
        e->strongest_anchor = e->anchor_games ? fmax(e->strongest_anchor, rating) : rating;
        e->anchor_games++;
    }
    find_next_round(m);
}

void match_abort_round(struct match *m, int round)
{
    m->slots[round] = (struct round){false, m->slots[round].aborts + 1};
    m->first->games--, m->second->games--;
    m->first->anchor_games -= m->second->anchor;
    find_next_round(m);
}

void match_record_result(struct match *m, const struct game_result *game)
{
    double points = game->sides[WHITE] == m->first->player ? game->points : 1 - game->points;
    m->games++;
    m->has_lost[0] |= points == 0, m->has_lost[1] |= points == 1;
    m->first->settled_games += m->first->player->glicko.deviation < SETTLED_DEVIATION;
    m->second->settled_games += m->second->player->glicko.deviation < SETTLED_DEVIATION;
}

struct match *pairing_find(const struct pairing *p, const struct game_result *game)
{
    for (struct match *m = p->matches; m < p->matches + p->match_count; m++)
        for (enum color color = WHITE; color <= BLACK; color++)
            if (m->first->player == game->sides[color] && m->second->player == game->sides[!color])
                return m;
    return NULL;
}

static long reasoning_game_limit(const struct pairing *p, const struct entrant *e)
{
    long limit = p->quotas.reasoning_games;
    return e->rating > STRONG_REASONING_RATING ? limit + limit / 2 : limit;
}

long pairing_remaining_games(const struct pairing *p, const struct entrant *e)
{
    long games = 0;
    for (const struct match *m = p->matches; m < p->matches + p->match_count; m++)
        for (int round = 0; round < m->rounds && (m->first == e || m->second == e); round++)
            games += !m->slots[round].taken;
    return e->uses_reasoning ? MIN(games, MAX(0, p->quotas.reasoning_games * 3 / 2 - e->games)) : games;
}

static bool can_play(const struct pairing *p, const struct entrant *e)
{
    return !e->dropped && (!e->uses_reasoning || e->games < reasoning_game_limit(p, e));
}

/* Whether the entrant's own rating is still uncertain enough to start a game for it. */
static bool needs_games(const struct entrant *e)
{
    return !e->anchor && e->player->glicko.deviation >= FROZEN_DEVIATION &&
           e->settled_games < MAX_SETTLED_GAMES;
}

/* Rule 2. Illegal moves can forfeit a game against any opponent, so a player that makes them is tested
 * against the random mover, even outside the rating window. */
static bool needs_random_test(const struct match *m, const struct entrant *e)
{
    bool passed = m->games >= RANDOM_TEST_GAMES && !m->has_lost[e == m->second];
    return !e->games ||
           (rated_player_legal_rate(e->player) < 0.98 && e->rating > RANDOM_TEST_MIN_RATING && !passed);
}

/* Rule 3. A player far below every anchor that it has played could be weaker by any amount, and only a weaker
 * anchor can show how much. The same holds for a player far above them. */
static bool would_bracket(const struct entrant *e, const struct entrant *anchor)
{
    return anchor->anchor && e->anchor_games &&
           ((e->rating < e->weakest_anchor - NARROW_WINDOW && anchor->rating < e->weakest_anchor) ||
            (e->rating > e->strongest_anchor + NARROW_WINDOW && anchor->rating > e->strongest_anchor));
}

/* How much a game is wanted. The fields are compared in order, and higher wins. `rule` lists the rules of
 * pairing.h from last to first. */
struct priority {
    enum { NONE, OUTSIDE_WINDOW, WITHIN_WINDOW, BRACKETING, AGAINST_RANDOM, SECOND_OF_PAIR } rule;
    double uncertainty; /* the player's RD, discounted by its cost */
    double suitability; /* minus the rating gap and the penalty for the opponent's cost */
};

static bool is_higher(struct priority a, struct priority b)
{
    return a.rule != b.rule                 ? a.rule > b.rule
           : a.uncertainty != b.uncertainty ? a.uncertainty > b.uncertainty
                                            : a.suitability > b.suitability;
}

/* The priority of the match's next game, as a game for `e`. */
static struct priority priority_of(const struct match *m, const struct entrant *e,
                                   const struct entrant *opponent)
{
    double deviation = e->player->glicko.deviation, gap = fabs(e->rating - opponent->rating);
    bool in_window = gap <= (deviation < NARROW_WINDOW_DEVIATION ? NARROW_WINDOW : WIDE_WINDOW);
    struct priority priority = {NONE, deviation / (1 + e->price / 2),
                                -gap - fmin(200 * opponent->price, 400)};
    /* Round next ^ 1 is the other game with the same opening. */
    if (m->slots[m->next ^ 1].taken)
        priority.rule = SECOND_OF_PAIR;
    else if (!needs_games(e))
        priority.rule = NONE;
    else if (opponent->random && (in_window || needs_random_test(m, e)))
        priority.rule = AGAINST_RANDOM;
    else if (would_bracket(e, opponent))
        priority.rule = BRACKETING;
    else if (in_window || !e->games || (opponent->anchor && !e->anchor_games))
        priority.rule = in_window ? WITHIN_WINDOW : OUTSIDE_WINDOW;
    return priority;
}

struct match *pairing_choose(const struct pairing *p, double dollars)
{
    struct match *chosen = NULL;
    struct priority best = {NONE, INFINITY, 0};
    for (struct match *m = p->matches; m < p->matches + p->match_count; m++) {
        if (m->next == m->rounds || !can_play(p, m->first) || !can_play(p, m->second) ||
            match_price(m) + fmax(m->first->margin, m->second->margin) > fmax(dollars, 0))
            continue;
        const struct priority priorities[] = {priority_of(m, m->first, m->second),
                                              priority_of(m, m->second, m->first)};
        for (int i = 0; i < LENGTH(priorities); i++)
            if (priorities[i].rule && is_higher(priorities[i], best))
                best = priorities[i], chosen = m;
    }
    return chosen;
}
