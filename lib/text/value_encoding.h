/* The output of a board model's value head. A value is from -1 to 1, for the side to move:
 *
 *   value = 0.8 * tanh(0.00184 * c) + 0.2 * c / 3000
 *
 * where c is the score in centipawns, clamped to 1500, and mate in n counts as 3000 - 100 * min(n, 14). The
 * first term is Lichess's win chance. The second keeps rising after a position is won, so that a search can
 * see progress towards mate.
 *
 * The head classifies the value into equal bins, and learns from a Gaussian around the true value. This is
 * HL-Gauss (Farebrother and others, 2024), which trains better than regression. Trained models depend on
 * these numbers, which must not change. */
#pragma once

enum { VALUE_BINS = 64 };

/* The score follows MATE_CP (chess/board.h). */
double value_of_score(double score_cp);

/* The inverse, in whole centipawns from -3000 to 3000. It never claims a mate. */
int score_of_value(double value);

/* Overwrites `masses` with the training target for a value, scaled to sum to `weight`. */
void value_target(double value, double weight, float masses[static VALUE_BINS]);

/* The means of the value's positive part and of its negative part, under the softmax of the head's logits.
 * Their difference is the value, and they serve as the probabilities of a win and a loss. */
struct value_parts {
    float win, loss;
};
struct value_parts value_of_logits(const float logits[static VALUE_BINS]);
