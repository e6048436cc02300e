/* From logits to log-probabilities to a loss, and back. */
#include "compute/kernels/kernels.h"

INLINE vec load_logits(struct row logits, int at)
{
    return choose(first_lanes(logits.length - at), load(logits, at), splat(-INFINITY));
}

static void scan_row(const struct softmax *s, struct mat logits, int first, int r)
{
    struct row row = row_of(logits, r);
    const float *values = floats(logits, r);
    float *top = floats(s->running, r), *total = top + 1, *logprob = floats(s->logprob, 0);
    if (first == 0)
        *top = -INFINITY, *total = 0, ints(s->best)[r] = 0;

    vec tops = splat(-INFINITY);
    for (int i = 0; i < row.length; i += LANES)
        tops = larger(tops, load_logits(row, i));
    float block_top = lane_max(tops);
    if (block_top > *top) {
        int best = 0;
        while (values[best] != block_top)
            best++;
        ints(s->best)[r] = first + best;
        *total *= expf(*top - block_top);
        *top = block_top;
    }
    vec sums = {0};
    for (int i = 0; i < row.length; i += LANES)
        sums += exponential(load_logits(row, i) - *top);
    *total += lane_sum(sums);

    for (int i = ints(s->first_target)[r]; i < ints(s->first_target)[r + 1]; i++) {
        int target = ints(s->list)[i], token = ints(s->token)[target];
        if (token >= first && token < first + row.length)
            logprob[target] = values[token - first];
        if (first + row.length == s->vocabulary)
            logprob[target] = (token < 0 ? 0 : logprob[target] - *top) - logf(*total);
    }
}

void KERNEL(softmax_scan)(struct backend *be, const struct softmax *s, struct mat logits, int first)
{
#pragma omp parallel for num_threads(threads_for(be, logits))
    for (int r = 0; r < logits.rows; r++)
        scan_row(s, logits, first, r);
}

/* dlogits[v] = the sum over the row's targets of weight * ([v is its token] - probability[v]). */
void KERNEL(softmax_backward)(struct backend *be, struct mat dlogits, const struct softmax *s,
                              struct mat logits, int first)
{
    const float *weight = floats(s->weight, 0);
#pragma omp parallel for num_threads(threads_for(be, logits))
    for (int r = 0; r < logits.rows; r++) {
        const int *from = ints(s->list) + ints(s->first_target)[r];
        const int *to = ints(s->list) + ints(s->first_target)[r + 1];
        float top = floats(s->running, r)[0], pull = 0;
        for (const int *target = from; target < to; target++)
            pull -= weight[*target];
        pull /= floats(s->running, r)[1];

        struct row in = row_of(logits, r), out = row_of(dlogits, r);
        for (int i = 0; i < in.length; i += LANES) {
            vec gradient = pull * exponential(load(in, i) - top);
            for (const int *target = from; target < to; target++) {
                ivec hit = (ivec){LANE_NUMBERS} == ints(s->token)[*target] - first - i;
                gradient += choose(hit, splat(weight[*target]), splat(0));
            }
            store(out, i, gradient);
        }
    }
}

void KERNEL(policy_loss)(struct backend *be, struct mat loss, struct mat weight, struct mat logprob,
                         const struct policy_loss *p)
{
    (void)be;
    const struct policy_terms terms = policy_terms_of(p, weight, logprob);
    double sum = 0;
    for (int e = 0; e < p->best_weight.cols; e++)
        sum += example_loss(&terms, e);
    *floats(loss, 0) += (float)sum;
}

/* A fixed number of shares of the rows, summed in order, keeps the thread count out of the loss. */
void KERNEL(divergence)(struct backend *be, struct mat loss, struct mat logits, struct mat masses)
{
    enum { SHARES = 32 };
    double sums[SHARES], total = 0;
#pragma omp parallel for num_threads(logits.rows < 8 * SHARES ? 1 : be->threads)
    for (long share = 0; share < SHARES; share++) {
        double sum = 0;
        for (long n = logits.rows * share / SHARES; n < logits.rows * (share + 1) / SHARES; n++)
            sum += row_divergence(floats(logits, n), floats(masses, n), logits.cols);
        sums[share] = sum;
    }
    for (int share = 0; share < SHARES; share++)
        total += sums[share];
    *floats(loss, 0) += total;
}
