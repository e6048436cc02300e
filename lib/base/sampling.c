#include "base/sampling.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"

/* Returns the k-th highest score, using a min-heap of the k highest scores seen so far. */
static float kth_highest(const float *scores, int count, int k)
{
    float *heap = xcalloc(k, sizeof *heap);
    for (int i = 0; i < k; i++)
        heap[i] = -INFINITY;
    for (int i = 0; i < count; i++) {
        if (scores[i] <= heap[0])
            continue;
        int at = 0;
        for (int child; (child = 2 * at + 1) < k; at = child) {
            child += child + 1 < k && heap[child + 1] < heap[child];
            if (heap[child] >= scores[i])
                break;
            heap[at] = heap[child];
        }
        heap[at] = scores[i];
    }
    float kth = heap[0];
    free(heap);
    return kth;
}

int sample_by_scores(float *scores, int count, struct sampling sampling, int step)
{
    bool use_top_k = sampling.top_k && sampling.top_k < count;
    float lowest = use_top_k ? kth_highest(scores, count, (int)sampling.top_k) : -INFINITY;
    double highest = kth_highest(scores, count, 1), total = 0;
    float *weights = scores; /* an unnormalised softmax; subtracting the highest score prevents overflow */
    for (int i = 0; i < count; i++) {
        weights[i] = scores[i] < lowest ? 0 : (float)exp((scores[i] - highest) / sampling.temperature);
        total += weights[i];
    }
    /* Choose the first index at which the running sum exceeds a uniform fraction of the total. */
    double threshold = total * hash_fraction(hash_mix(sampling.seed, step)), sum = weights[0];
    int chosen = 0;
    while (sum <= threshold && chosen + 1 < count)
        sum += weights[++chosen];
    return chosen;
}
