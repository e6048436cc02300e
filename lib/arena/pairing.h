/* Chooses an arena's next game, so that uncertain ratings get games first and little money is spent.
 *
 * RD is a player's rating deviation, always from Glicko-2. Within the quotas and the budget, the next game is
 * the first of these that applies:
 *   1. The second game of an opening, with the colours swapped.
 *   2. A game against a random mover (random or rung:100). This is for a player with no games, for one within
 *      the window of rule 4, and for one rated above -200 with under 98% legal moves, unless it has played
 *      the random mover at least five times and never lost.
 *   3. For a player more than 300 points below or above every anchor that it has played, a game against the
 *      nearest anchor further in that direction.
 *   4. A game against an opponent within a window of 600 points, or 300 once the player's RD is under 100.
 *   5. A game outside the window: against anyone for a player with no games, or against an anchor for a
 *      player that has played none.
 * Within a rule, the player with the highest RD / (1 + its dollars a game / 2) goes first. It gets the
 * opponent with the lowest rating gap + min(200 * the opponent's dollars a game, 400).
 *
 * A player starts no more games once its RD is under 60, or after ten games with an RD under 70. Other
 * players can still be paired with it. An aborted game is tried once more in a run. */
#pragma once

#include "arena/standings.h"

/* What the pairing knows about one player or anchor. */
struct entrant {
    struct rated_player *player;
    bool anchor;         /* its rating is given, and it plays only when another player needs it */
    bool random;         /* it is a random mover */
    bool uses_reasoning; /* it is a reasoning model, to which quotas.reasoning_games applies */
    bool dropped;        /* it keeps failing or ran out of money, so it gets no more games */
    double rating;       /* so far, under the arena's rating system */
    double price;        /* the expected cost of a game, in dollars */
    double margin;       /* extra dollars needed to start a game: its last request's reservation */

    long games, anchor_games;                /* finished or in progress: all, and those against anchors */
    double weakest_anchor, strongest_anchor; /* the extreme ratings among the anchors of those games */
    long settled_games;                      /* finished while its RD was already under 70 */
};

struct quotas {
    long anchor_games;    /* the most games with each colour between a player and an anchor */
    long model_games;     /* the same between two players */
    long reasoning_games; /* the most games in all for a reasoning model; 1.5 times as many above 1000 Elo */
};

/* All the games that two entrants may play. Rounds 2k and 2k + 1 use the same opening, and `first` is White
 * in the even round. Only `second` can be an anchor. */
struct match {
    struct entrant *first, *second;
    struct round {
        bool taken; /* finished or in progress */
        int aborts; /* in this run */
    } * slots;
    int rounds;       /* the length of `slots` */
    int next;         /* the round to play next; equal to `rounds` if none is left */
    int games;        /* finished */
    bool has_lost[2]; /* whether `first`, and whether `second`, has lost a game of this match */
};

/* The caller sets the first three fields, and owns the entrants. */
struct pairing {
    struct quotas quotas;
    struct entrant *entrants;
    int count;

    struct match *matches; /* one for every two entrants, unless both are anchors */
    int match_count;
};

/* Creates the matches. Each entrant's `player` must be set. */
void pairing_begin(struct pairing *pairing);
void pairing_free(struct pairing *pairing);

/* Returns the match whose next round should be played, or NULL if there is none. It considers only games
 * whose expected cost and margin fit in `dollars`. A free game always fits. */
struct match *pairing_choose(const struct pairing *pairing, double dollars);

/* Returns the match between a game's two players, or NULL if they have none in this run. */
struct match *pairing_find(const struct pairing *pairing, const struct game_result *game);

/* Marks a round as taken, and counts the game for both entrants. */
void match_claim_round(struct match *match, int round);

/* Frees a claimed round again, because its game ended with no result. */
void match_abort_round(struct match *match, int round);

/* Counts a finished game. Call it before the game updates the ratings. */
void match_record_result(struct match *match, const struct game_result *game);

/* The expected cost of one game, in dollars. */
static inline double match_price(const struct match *match)
{
    return match->first->price + match->second->price;
}

/* The most games that the quotas still allow the entrant to play. */
long pairing_remaining_games(const struct pairing *pairing, const struct entrant *entrant);
