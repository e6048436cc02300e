#include "text/value_encoding.h"

#include <math.h>

#include "chess/board.h"

enum { TOP_CP = 3000, CLAMP_CP = 1500, CLAMP_MATE = 14 };

/* The bins reach past -1 and 1, so that the Gaussian around a mate is not cut off. */
static const double RANGE = 1.1, BIN_WIDTH = 2 * 1.1 / VALUE_BINS, SIGMA_IN_BINS = 0.75;

static double value_of_clamped(double c)
{
    return 0.8 * tanh(0.00184 * c) + 0.2 * c / TOP_CP;
}

double value_of_score(double score_cp)
{
    double size = fabs(score_cp), moves_to_mate = fmax(0, MATE_CP - size);
    double c = size > MATE_CP / 2. ? TOP_CP - 100 * fmin(moves_to_mate, CLAMP_MATE) : fmin(size, CLAMP_CP);
    return value_of_clamped(copysign(c, score_cp));
}

int score_of_value(double value)
{
    int low = 0, high = TOP_CP;
    while (low < high) {
        int middle = (low + high) / 2;
        if (value_of_clamped(middle + 0.5) < fabs(value))
            low = middle + 1;
        else
            high = middle;
    }
    return value < 0 ? -low : low;
}

void value_target(double value, double weight, float masses[static VALUE_BINS])
{
    double centre = (value + RANGE) / BIN_WIDTH, below = 0;
    for (int bin = 0; bin < VALUE_BINS; bin++) {
        double up_to = bin == VALUE_BINS - 1 ? 1 : erfc((centre - bin - 1) / (SIGMA_IN_BINS * M_SQRT2)) / 2;
        masses[bin] = up_to - below < 1e-9 ? 0 : (float)(weight * (up_to - below)); /* no denormals */
        below = up_to;
    }
}

struct value_parts value_of_logits(const float logits[static VALUE_BINS])
{
    float largest = logits[0];
    double total = 0, parts[2] = {0};
    for (int bin = 1; bin < VALUE_BINS; bin++)
        largest = fmaxf(largest, logits[bin]);
    for (int bin = 0; bin < VALUE_BINS; bin++) {
        double odds = expf(logits[bin] - largest), centre = (bin + 0.5) * BIN_WIDTH - RANGE;
        total += odds;
        parts[centre < 0] += odds * fmin(fabs(centre), 1);
    }
    return (struct value_parts){(float)(parts[0] / total), (float)(parts[1] / total)};
}
