/* The ways of asking for a puzzle's move, and what blind guessing earns in each. */
#pragma once

#include <stdbool.h>

#define MODE_WORDS "normal|cheating|pass|modulo"
enum mode { MODE_NORMAL, MODE_CHEATING, MODE_PASS, MODE_MODULO };

enum { MAX_ATTEMPTS = 1000 };

static inline bool mode_retries(enum mode mode)
{
    return mode == MODE_PASS || mode == MODE_MODULO;
}

struct chance_baseline {
    double correct, replies; /* the chance of a right answer, and the expected replies used */
};

/* For a uniform guesser, where `right` of the `legal` moves are right. In modulo mode it guesses from the
 * list that it was handed last, which lacks one wrong move. */
struct chance_baseline chance_baseline_of(enum mode mode, long attempts, int right, int legal);
