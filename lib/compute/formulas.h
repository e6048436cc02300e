/* The scalar mathematics that every back end runs as it stands. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "compute/ops.h"

#ifdef __CUDACC__
#define FORMULA static inline __device__
#else
#define FORMULA static inline
#endif

/* As PyTorch's clip_grad_norm_ has it. */
FORMULA float clip_factor(float squares, float max_norm)
{
    return fminf(1, max_norm / (sqrtf(squares) + 1e-6f));
}

/* Scrambles a 32-bit variable, or a vector of them, in place: Wellons's lowbias32. */
#define SCRAMBLE(x) \
    ((x) ^= (x) >> 16, (x) *= 0x7feb352du, (x) ^= (x) >> 15, (x) *= 0x846ca68bu, (x) ^= (x) >> 16)

FORMULA uint32_t scrambled(uint32_t x)
{
    return SCRAMBLE(x);
}

/* Dropout keeps an element if scrambled(dropout_row(...) + its column) >= dropout_threshold(rate). */
FORMULA uint32_t dropout_row(uint32_t seed, uint32_t site, uint32_t row)
{
    return scrambled(scrambled(scrambled(seed) + site) + row);
}

FORMULA uint32_t dropout_threshold(float rate)
{
    return (uint32_t)(rate * 0x1p32f);
}

/* The lists of a policy_loss. */
struct policy_terms {
    const int *first_answer, *first_target;
    const float *teacher, *best_weight, *logprob;
    float *weight;
    float kl_weight, temperature, mass_weight;
};

static inline struct policy_terms policy_terms_of(const struct policy_loss *p, struct mat weight,
                                                  struct mat logprob)
{
    return (struct policy_terms){(int *)p->first_answer.data,
                                 (int *)p->first_target.data,
                                 (float *)p->teacher.data,
                                 (float *)p->best_weight.data,
                                 (float *)logprob.data,
                                 (float *)weight.data,
                                 p->kl_weight,
                                 p->temperature,
                                 p->mass_weight};
}

FORMULA double answer_logprob(const struct policy_terms *p, int answer)
{
    double sum = 0;
    for (int t = p->first_target[answer]; t < p->first_target[answer + 1]; t++)
        sum += p->logprob[t];
    return sum;
}

/* The log of the sum of exp(s / temperature) over some answers. */
FORMULA double log_mass(const struct policy_terms *p, int first, int end, double temperature)
{
    double top = -INFINITY, total = 0;
    for (int a = first; a < end; a++)
        top = fmax(top, answer_logprob(p, a) / temperature);
    for (int a = first; a < end; a++)
        total += exp(answer_logprob(p, a) / temperature - top);
    return top + log(total);
}

/* One example's loss. Writes the weights of its targets. */
FORMULA double example_loss(const struct policy_terms *p, int example)
{
    int best = p->first_answer[example], end = p->first_answer[example + 1];
    double best_weight = p->best_weight[example];
    double tempered = log_mass(p, best, end, p->temperature), mass = log_mass(p, best, end, 1);
    double loss = -best_weight * answer_logprob(p, best) - p->mass_weight * mass;
    for (int a = best; a < end; a++) {
        double teacher = p->teacher[a], s = answer_logprob(p, a), log_student = s / p->temperature - tempered;
        if (teacher > 0)
            loss += p->kl_weight * teacher * (log(teacher) - log_student);
        double slope =
            p->kl_weight * (exp(log_student) - teacher) / p->temperature - p->mass_weight * exp(s - mass);
        for (int t = p->first_target[a]; t < p->first_target[a + 1]; t++)
            p->weight[t] = (float)(a == best ? slope - best_weight : slope);
    }
    return loss;
}

/* One row's part of the divergence. Replaces its logits with their gradient. */
FORMULA float row_divergence(float *logits, const float *masses, int count)
{
    float top = logits[0], sum = 0, weight = 0, loss = 0;
    for (int i = 1; i < count; i++)
        top = logits[i] > top ? logits[i] : top;
    for (int i = 0; i < count; i++) {
        float below = logits[i] - top;
        loss -= masses[i] * below;
        weight += masses[i];
        sum += logits[i] = expf(below);
    }
    for (int i = 0; i < count; i++) {
        if (masses[i] > 0)
            loss += masses[i] * logf(masses[i] * sum / weight);
        logits[i] = logits[i] * (weight / sum) - masses[i];
    }
    return loss;
}
