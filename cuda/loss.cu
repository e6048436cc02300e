/* From logits to log-probabilities to a loss, and back. */
#include <climits>

#include "compute/formulas.h"
#include "kernel.cuh"

inline namespace chesspipe
{

struct targets {
    const int *token, *first, *list;
    view running;

    targets() = default;
    explicit targets(const softmax *s)
        : token(ints(s->token)), first(ints(s->first_target)), list(ints(s->list)), running(s->running)
    {
    }
};

/* A block for each row: its arg-max, its sum of exponentials and its targets' logits, folded into those of
 * the blocks of the vocabulary before. A NaN is never the largest, but it spoils the sum. */
__global__ void __launch_bounds__(ROW_THREADS)
    softmax_kernel(targets t, int *best, float *logprob, view logits, int first, int vocabulary)
{
    int row = (int)blockIdx.x, own_best = INT_MAX;
    float old_top = first ? t.running.f32(row, 0) : -INFINITY, old_total = first ? t.running.f32(row, 1) : 0;
    float own_top = -INFINITY, sum = 0;
    EACH_PACK (col, logits.cols) {
        pack x = load(logits, row, col, logits.cols - col);
        EACH (i) {
            if (col + i < logits.cols && x[i] > own_top)
                own_top = x[i], own_best = col + i;
        }
    }
    float block_top = across_block(own_top, [](float a, float b) { return fmaxf(a, b); });
    int block_best =
        across_block(own_top == block_top ? own_best : INT_MAX, [](int a, int b) { return min(a, b); });
    float top = fmaxf(old_top, block_top);
    EACH_PACK (col, logits.cols) {
        pack x = load(logits, row, col, logits.cols - col);
        EACH (i)
            sum += col + i < logits.cols ? expf(x[i] - top) : 0;
    }
    float total = block_sum(sum) + (block_top > old_top ? old_total * expf(old_top - top) : old_total);

    if (threadIdx.x == 0) {
        t.running.f32(row, 0) = top;
        t.running.f32(row, 1) = total;
        if (block_top > old_top || !first)
            best[row] = block_top > old_top ? first + block_best : 0;
    }
    for (int i = t.first[row] + (int)threadIdx.x; i < t.first[row + 1]; i += (int)blockDim.x) {
        int target = t.list[i], token = t.token[target];
        if (token >= first && token < first + logits.cols)
            logprob[target] = logits.f32(row, token - first);
        if (first + logits.cols == vocabulary)
            logprob[target] = (token < 0 ? 0 : logprob[target] - top) - logf(total);
    }
}

/* dlogits[v] = the sum over the row's targets of weight * ([v is its token] - probability[v]). */
__global__ void softmax_backward_kernel(view dlogits, targets t, const float *weight, view logits, int first)
{
    auto [row, col, count] = flat_spot(logits.rows, logits.cols);
    if (!count)
        return;
    pack x = load(logits, row, col, count), hits = {};
    float top = t.running.f32(row, 0), pull = 0;
    for (int j = t.first[row]; j < t.first[row + 1]; j++) {
        int target = t.list[j], at = t.token[target] - first - col;
        pull -= weight[target];
        EACH (i)
            hits[i] += i == at ? weight[target] : 0;
    }
    pull /= t.running.f32(row, 1);
    EACH (i)
        x[i] = pull * expf(x[i] - top) + hits[i];
    store(dlogits, row, col, count, x);
}

__global__ void __launch_bounds__(ROW_THREADS) policy_kernel(float *loss, policy_terms terms, int examples)
{
    double sum = 0;
    for (int e = (int)threadIdx.x; e < examples; e += (int)blockDim.x)
        sum += example_loss(&terms, e);
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        *loss += (float)sum;
}

/* One block, so that the sum has an order. */
__global__ void divergence_kernel(view loss, view logits, view masses)
{
    double sum = 0;
    for (int row = (int)threadIdx.x; row < logits.rows; row += (int)blockDim.x)
        sum += row_divergence(&logits.f32(row, 0), &masses.f32(row, 0), logits.cols);
    sum = block_sum(sum);
    if (threadIdx.x == 0)
        loss.f32(0, 0) += (float)sum;
}

} // namespace chesspipe

void cuda_softmax_scan(backend *be, const softmax *s, mat logits, int first)
{
    launch(be, "softmax", softmax_kernel, row_grid(logits.rows, logits.cols), s, ints(s->best),
           (float *)s->logprob.data, logits, first, s->vocabulary);
}

void cuda_softmax_backward(backend *be, mat dlogits, const softmax *s, mat logits, int first)
{
    launch(be, "softmax backward", softmax_backward_kernel, flat_grid(logits), dlogits, s,
           (float *)s->weight.data, logits, first);
}

void cuda_policy_loss(backend *be, mat loss, mat weight, mat logprob, const policy_loss *p)
{
    int examples = p->best_weight.cols;
    launch(be, "policy loss", policy_kernel, row_grid(1, MAX(examples, 1) * PACK), (float *)loss.data,
           policy_terms_of(p, weight, logprob), examples);
}

void cuda_divergence(backend *be, mat loss, mat logits, mat masses)
{
    launch(be, "divergence", divergence_kernel, row_grid(1, MAX(1, logits.rows)), loss, logits, masses);
}
