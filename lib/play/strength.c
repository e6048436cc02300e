#include "play/strength.h"

#include <math.h>

static const struct step {
    double elo, nodes, temperature;
} steps[] = {
    {MIN_ELO, 1, 0.8}, {1580, 1, 0.4}, {1790, 1, 0}, {2000, 10, 0}, {2120, 50, 0}, {MAX_ELO, 800, 0},
};

struct strength strength_for_elo(long elo)
{
    const struct step *high = steps + 1;
    while (high->elo < (double)elo)
        high++;
    const struct step *low = high - 1;
    double share = ((double)elo - low->elo) / (high->elo - low->elo);
    return (struct strength){lround(low->nodes * pow(high->nodes / low->nodes, share)),
                             low->temperature + share * (high->temperature - low->temperature)};
}
