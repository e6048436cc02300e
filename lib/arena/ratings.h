/* From standings to ratings, on the scale of the anchors that are held fixed. */
#pragma once

#include "arena/standings.h"
#include "stats/elo_mle.h"

#define SYSTEM_WORDS "glicko2|mle"
enum system { SYSTEM_GLICKO2, SYSTEM_MLE };

enum { ANCHOR_DEVIATION = 30, FROZEN_DEVIATION = 60 };

/* Gives the scale that was asked for, else that whose anchors played most; NULL if there is no anchor. It is
 * borrowed from the standings. */
bool ratings_choose_scale(const struct standings *standings, const char *asked, const char **scale,
                          struct error *err);

void ratings_compute(struct standings *standings, enum system system, const char *scale);

/* Glicko-2 a game at a time: the first makes everyone a newcomer or an anchor. */
void ratings_begin(struct standings *standings, const char *scale);
void ratings_advance(const struct game_result *game);

/* After ratings_begin: the fit to all the games so far, by contestant. The caller frees it. */
struct fitted_rating *ratings_fit(const struct standings *standings);
