#include "train/muon.h"

#include <math.h>

#include "base/memory.h"
#include "compute/multiply.h"

static const float MOMENTUM = 0.95f;

/* The Newton-Schulz iteration. Five rounds of s -> A s + B s^3 + C s^5 take any singular value between 0.002
 * and 1 to between 0.7 and 1.2. */
enum { ROUNDS = 5 };
static const float A = 3.4445f, B = -4.7750f, C = 2.0315f;

struct muon muon_place(const struct parameters *set, struct arena *arena)
{
    struct muon muon = {.set = set};
    int largest = 0, side = 0;
    for (const struct parameter *p = set->list; p < set->list + set->count; p++)
        if (p->hidden) {
            muon.first = muon.count ? muon.first : p->offset;
            muon.count += p->rows * p->cols;
            largest = MAX(largest, p->rows * p->cols);
            side = MAX(side, MIN(p->rows, p->cols));
        }
    muon.spare = arena_mat(arena, F32, 1, largest);
    muon.gram = arena_mat(arena, F32, side, side);
    muon.factor = arena_mat(arena, F32, side, side);
    muon.squares = arena_mat(arena, F32, 1, 1);
    return muon;
}

static struct mat flat(struct mat m)
{
    return mat_over(m.data, F32, 1, m.rows * m.cols);
}

static void add(struct backend *be, struct mat out, float keep, struct mat x, float scale)
{
    be->ops->blend(be, flat(out), flat(x), NO_MAT, &(struct blend){keep, scale, 0, false});
}

/* One round: out = A x + (B G + C G^2) x, where G = x x^T. For a tall x it uses the smaller x^T x instead. */
static void iterate(const struct muon *muon, struct mat out, struct mat x)
{
    struct backend *be = muon->set->be;
    bool wide = x.rows <= x.cols;
    int side = MIN(x.rows, x.cols);
    struct mat gram = mat_over(muon->gram.data, F32, side, side);
    struct mat factor = mat_over(muon->factor.data, F32, side, side);
    multiply(be, gram, NO_MAT, 1, wide ? x : mat_t(x), wide ? mat_t(x) : x);
    multiply(be, factor, gram, C / B, gram, gram);
    multiply(be, out, NO_MAT, B, wide ? factor : x, wide ? x : factor);
    add(be, out, 1, x, A);
}

/* Scales m to unit norm, iterates, and scales the result to the size of an AdamW update. */
static void orthogonalise(const struct muon *muon, struct mat m)
{
    const float tiny = 1e-7f; /* clipping to this norm and dividing by it gives unit norm */
    struct backend *be = muon->set->be;
    struct mat sides[2] = {mat_over(muon->spare.data, F32, m.rows, m.cols), m};
    be->ops->sum_squares(be, muon->squares, flat(m));
    be->ops->blend(be, flat(sides[0]), flat(m), muon->squares, &(struct blend){0, 1 / tiny, tiny, false});
    for (int round = 0; round < ROUNDS; round++)
        iterate(muon, sides[(round + 1) % 2], sides[round % 2]);
    add(be, m, 0, sides[ROUNDS % 2], 0.2f * sqrtf((float)MAX(m.rows, m.cols)));
}

void muon_direction(const struct muon *muon, struct mat momentum, struct mat squares, float max_norm)
{
    const struct parameters *set = muon->set;
    struct mat gradient = mat_cols(set->gradient, muon->first, muon->count);
    momentum = mat_cols(momentum, muon->first, muon->count);
    set->be->ops->blend(set->be, gradient, gradient, squares,
                        &(struct blend){0, 1 - MOMENTUM, max_norm, false});
    add(set->be, momentum, MOMENTUM, gradient, 1);
    add(set->be, gradient, 1, momentum, MOMENTUM); /* Nesterov momentum */
    for (const struct parameter *p = set->list; p < set->list + set->count; p++)
        if (p->hidden)
            orthogonalise(muon, parameter_view(set->gradient, p));
}
