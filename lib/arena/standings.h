/* Who played whom and how it went, gathered from the records of games. */
#pragma once

#include "report/game_record.h"
#include "stats/glicko.h"

enum { MAX_RATED_PLAYERS = 1000, MAX_RATING = 10000 };

#define UNDECLARED_SCALE "undeclared"

/* What a record says of a side. Each is "" if it is not known. */
enum player_field { NAME, FINGERPRINT, SELECTION, PROMPT_ID, CONTEXT, KIND, VENDOR, RELEASE, PLAYER_FIELDS };

struct anchor_rating {
    char *scale;
    double rating;
};

struct rated_player {
    char *traits[PLAYER_FIELDS];
    int index;
    struct anchor_rating *declarations; /* one a scale */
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
    bool has_lower_bound, has_upper_bound;
};

struct game_result {
    struct rated_player *sides[2];
    double points;  /* White's */
    double cost[2]; /* NAN if unknown */
    bool cut_off;   /* by a low ply limit */
    bool unrated;   /* from ratings_compute: it counts towards scores, but makes no rating */
};

struct standings { /* zeroed at first */
    struct rated_player *contestants[MAX_RATED_PLAYERS];
    int count;
    struct game_result *games; /* those with a result and two players, in input order */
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
struct rated_player *standings_enter(struct standings *standings, const char *const traits[PLAYER_FIELDS],
                                     struct error *err);

bool rated_player_declare(struct rated_player *contestant, const char *scale, double rating,
                          struct error *err);
double rated_player_declared(const struct rated_player *contestant, const char *scale); /* or NAN */
int rated_player_order(const struct rated_player *a,
                       const struct rated_player *b); /* by name and fingerprint */

static inline long rated_player_games(const struct rated_player *c)
{
    return c->wins + c->draws + c->losses;
}

static inline double rated_player_legal_rate(const struct rated_player *c)
{
    return c->illegal ? (double)c->legal / (double)(c->legal + c->illegal) : 1;
}
