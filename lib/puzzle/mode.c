#include "puzzle/mode.h"

struct odds odds_of_guessing(enum mode mode, long attempts, int right, int legal)
{
    double unsolved = 1, replies = 0;
    for (long attempt = 0; attempt < attempts && unsolved > 0; attempt++) {
        replies += unsolved;
        unsolved *= 1 - (double)right / (legal - (mode == MODE_MODULO && attempt));
    }
    return (struct odds){1 - unsolved, replies};
}
