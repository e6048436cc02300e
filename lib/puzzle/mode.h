/* The four ways of asking for a puzzle's move, and the score that random guessing would get in each:
 *   normal     ask once
 *   cheating   ask once, with a hint: the side to move and the number of moves to mate
 *   pass       sample replies until one is right (pass@k)
 *   modulo     as pass, but each wrong reply adds a critic's feedback and the legal moves to the prompt */
#pragma once

#include <stdbool.h>

/* A mode's number is hashed into mode_id, so only append modes. */
#define MODE_WORDS "normal|cheating|pass|modulo"
enum mode { MODE_NORMAL, MODE_CHEATING, MODE_PASS, MODE_MODULO };

enum { MAX_ATTEMPTS = 1000 };

static inline bool mode_retries(enum mode mode)
{
    return mode == MODE_PASS || mode == MODE_MODULO;
}

struct chance_baseline {
    double correct; /* the probability of a right answer within the attempts */
    double replies; /* the expected number of replies used */
};

/* The baseline for uniform guesses among `legal` moves, of which `right` are right. In modulo mode, each
 * guess after the first is from the critic's last list, which leaves out one wrong move. */
struct chance_baseline chance_baseline_of(enum mode mode, long attempts, int right, int legal);
