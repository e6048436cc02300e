/* Who played whom and how it went, gathered from the records of games. */
#pragma once

#include "report/game_record.h"
#include "stats/glicko.h"

enum { MOST_CONTESTANTS = 1000, MOST_RATING = 10000 };

#define UNDECLARED_SCALE "undeclared"

/* What a record says of a side. Each is "" if it is not known. */
enum trait { NAME, FINGERPRINT, SELECTION, PROMPT_ID, CONTEXT, KIND, VENDOR, RELEASE, TRAITS };

struct declaration {
    char *scale;
    double rating;
};

struct contestant {
    char *traits[TRAITS];
    int index;
    struct declaration *declarations; /* one a scale */
    int declaration_count;
    bool was_player; /* some game gives it no rating */
    long wins, draws, losses, forfeits, aborted;
    long at_ply_limit, cut_off; /* of its games; see report/game_record.h */
    long legal, illegal;        /* answers */
    double total_cost;          /* aborted games included; NAN if none is known */

    /* From arena/ratings.h. */
    struct glicko glicko; /* a fit has no volatility */
    long rated_games;
    bool anchor, linked; /* to an anchor, by a chain of games */
    bool has_floor, has_ceiling;
};

struct encounter {
    struct contestant *sides[2];
    double points;  /* White's */
    double cost[2]; /* NAN if unknown */
    bool cut_off;   /* by a low ply limit */
    bool unrated;   /* from ratings_compute: it counts towards scores, but makes no rating */
};

struct standings { /* zeroed at first */
    struct contestant *contestants[MOST_CONTESTANTS];
    int count;
    struct encounter *games; /* those with a result and two players, in input order */
    size_t game_count, game_capacity;
    long aborted, self_pairings;
    long unrated; /* of `games`, for a ply limit; from arena/ratings.h */

    /* The record last added, as each colour saw it. */
    struct game_record sides[2];

    /* Private. */
    void *by_name, *sightings;
};

/* False after setting record->bad; the game then counts for nothing. */
bool standings_add(struct standings *standings, struct record *record);
void standings_free(struct standings *standings);

/* Finds or adds one. A model is known by its name and fingerprint, and any other player by its name. */
struct contestant *standings_enter(struct standings *standings, const char *const traits[TRAITS],
                                   struct error *err);

bool contestant_declare(struct contestant *contestant, const char *scale, double rating, struct error *err);
double contestant_declared(const struct contestant *contestant, const char *scale); /* or NAN */
int contestant_order(const struct contestant *a, const struct contestant *b); /* by name and fingerprint */

static inline long contestant_games(const struct contestant *c)
{
    return c->wins + c->draws + c->losses;
}

static inline double contestant_legal_rate(const struct contestant *c)
{
    return c->illegal ? (double)c->legal / (double)(c->legal + c->illegal) : 1;
}
