/* Who plays next in an arena. docs/arena.md has the rules. */
#pragma once

#include "arena/standings.h"

struct entrant {
    struct rated_player *contestant;
    bool anchor;  /* it starts no games */
    bool random;  /* the mover that a newcomer meets first */
    bool reasons; /* and so has a cap on its games */
    bool withdrawn;
    double rating;                     /* so far, by the arena's system; the deviation is always Glicko-2's */
    double price;                      /* expected, in dollars a game */
    double margin;                     /* that a game needs besides */
    long games, anchor_games;          /* finished or under way */
    double weakest_met, strongest_met; /* the ratings of the anchors of those games, if there are any */
    long settled_games;                /* those that it began with its rating nearly known */
};

struct quotas {
    long anchor_games, model_games; /* for a pair of players and a colour */
    long reasoning_games;
};

/* A series is the games of two players. Rounds 2k and 2k + 1 have one opening, and `first` is White in the
 * even one. */
struct match {
    struct entrant *first, *second;
    struct round {
        bool taken;
        int aborts;
    } * slots;
    int rounds;
    int next;       /* the round to play; `rounds` if there is none */
    int games;      /* finished */
    bool beaten[2]; /* first, or second, has lost one */
};

struct pairing { /* zeroed at first, but for these three */
    struct quotas quotas;
    struct entrant *entrants;
    int count;

    struct match *series; /* of each two that are not both anchors */
    int series_count;
};

void pairing_begin(struct pairing *pairing);
void pairing_free(struct pairing *pairing);

/* The series whose next round should be played, among those expected to cost at most `dollars`; or NULL. */
struct match *pairing_choose(const struct pairing *pairing, double dollars);

struct match *pairing_find(const struct pairing *pairing, const struct game_result *game); /* or NULL */

void match_take(struct match *series, int round);
void match_release(struct match *series, int round);                    /* its game was cut short */
void match_score(struct match *series, const struct game_result *game); /* before the ratings change */

static inline double match_price(const struct match *series)
{
    return series->first->price + series->second->price;
}

/* The most games that the quotas and caps still allow it. */
long pairing_most_games(const struct pairing *pairing, const struct entrant *entrant);
