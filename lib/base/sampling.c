#include "base/sampling.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory.h"

/* The heap holds the k highest so far, with the lowest of them on top. */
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

int sample_by_scores(float *scores, int count, struct sampling sampling, int number)
{
    bool cuts = sampling.top_k && sampling.top_k < count;
    float lowest = cuts ? kth_highest(scores, count, (int)sampling.top_k) : -INFINITY;
    double highest = kth_highest(scores, count, 1), total = 0;
    float *weights = scores;
    for (int i = 0; i < count; i++) {
        weights[i] = scores[i] < lowest ? 0 : (float)exp((scores[i] - highest) / sampling.temperature);
        total += weights[i];
    }
    double mark = total * hash_fraction(hash_mix(sampling.seed, number)), sum = weights[0];
    int drawn = 0;
    while (sum <= mark && drawn + 1 < count)
        sum += weights[++drawn];
    return drawn;
}
