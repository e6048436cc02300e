#include "puzzle/mode.h"

struct chance_baseline chance_baseline_of(enum mode mode, long attempts, int right, int legal)
{
    double unsolved = 1, replies = 0;
    for (long attempt = 0; attempt < attempts && unsolved > 0; attempt++) {
        replies += unsolved;
        unsolved *= 1 - (double)right / (legal - (mode == MODE_MODULO && attempt));
    }
    return (struct chance_baseline){1 - unsolved, replies};
}
