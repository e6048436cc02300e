/* Computes the players' ratings from the standings, by Glicko-2 or by maximum likelihood (MLE).
 *
 * An anchor is a player whose rating is given, on a named scale such as lichess-classical. Ratings on
 * different scales are not comparable, so only the anchors of one scale are held fixed. The other anchors are
 * rated like any player. */
#pragma once

#include "arena/standings.h"
#include "stats/elo_mle.h"

#define SYSTEM_WORDS "glicko2|mle"
enum system { SYSTEM_GLICKO2, SYSTEM_MLE };

enum {
    ANCHOR_DEVIATION = 30, /* an anchor's rating deviation (RD) under Glicko-2 */
    FROZEN_DEVIATION = 60  /* a player with a lower RD is "frozen": the arena starts no games for it */
};

/* Sets *scale to the requested scale, and fails if no anchor is on it. If `requested` is NULL, it chooses the
 * scale whose anchors played the most games, or NULL if there is no anchor. The standings own the string. */
bool ratings_choose_scale(const struct standings *standings, const char *requested, const char **scale,
                          struct error *err);

/* Rates every player, and stores the results in the standings. Call it only once. A game is left unrated if a
 * low ply limit cut it off, or if too many games of either player ended at the limit (see are_rateable). A
 * player with only unrated games gets a NAN rating. */
void ratings_compute(struct standings *standings, enum system system, const char *scale);

/* Incremental Glicko-2, with each game as one rating period. ratings_begin fixes the anchors of `scale`, and
 * resets every other player to GLICKO_NEWCOMER. ratings_update then applies one game. */
void ratings_begin(struct standings *standings, const char *scale);
void ratings_update(const struct game_result *game);

/* Returns the maximum-likelihood fit to all games so far, indexed by rated_player.index. ratings_begin must
 * have fixed the anchors. The caller frees the array. */
struct fitted_rating *ratings_fit(const struct standings *standings);
