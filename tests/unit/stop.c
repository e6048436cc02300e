/* Tests PPO's advantage estimates, its loss and the loss's gradient. */
#include "check.h"

#include "base/memory.h"
#include "stop/ppo.h"
#include "stop/stop_metrics.h"

/* GAE by its definition: the sum over k of (gamma lambda)^k times the temporal-difference error k steps later
 * in the same episode. */
static void advantages_are_discounted_sums_of_td_errors(void)
{
    const struct ppo_settings s = {.gamma = 0.9, .lambda = 0.5};
    struct transition trajectory[] = {{.reward = -0.1, .value = 0.5},
                                      {.reward = 1, .value = 0.2, .done = true},
                                      {.reward = -0.1, .value = 0.3}};
    ppo_estimate_advantages(&s, trajectory, LENGTH(trajectory), 2);
    CHECK_NEAR(trajectory[0].advantage, (-0.1 + 0.9 * 0.2 - 0.5) + 0.45 * (1 - 0.2), 1e-12);
    CHECK_NEAR(trajectory[1].advantage, 1 - 0.2, 1e-12);
    CHECK_NEAR(trajectory[2].advantage, -0.1 + 0.9 * 2 - 0.3, 1e-12);
    CHECK_NEAR(trajectory[1].target, 1, 1e-12);
}

static const struct ppo_settings defaults = {.clip = 0.2, .entropy_weight = 0.01, .value_weight = 0.5};

static double loss_at(const struct transition *t, float continue_score, float value)
{
    struct ppo_terms terms = {0};
    ppo_loss(&defaults, t, (struct controller_output){continue_score, value}, &terms);
    return terms.loss;
}

static void the_loss_is_the_clipped_surrogate(void)
{
    const double entropy = -(0.75 * log(0.75) + 0.25 * log(0.25));
    struct transition t = {.continues = true, .neg_logprob = log(2), .advantage = 2, .target = 1};
    CHECK_NEAR(loss_at(&t, logf(3), 3), -1.2 * 2 + 0.5 * 4 - 0.01 * entropy, 1e-6); /* a ratio of 1.5 */
    t.advantage = -2;
    CHECK_NEAR(loss_at(&t, logf(3), 1), 1.5 * 2 - 0.01 * entropy, 1e-6);
    t.continues = false; /* a ratio of 0.5 */
    CHECK_NEAR(loss_at(&t, logf(3), 1), 0.8 * 2 - 0.01 * entropy, 1e-6);
}

static void the_gradient_matches_finite_differences(void)
{
    const float h = 0x1p-12f;
    struct rng rng = {1};
    for (int i = 0; i < 100; i++) {
        float continue_score = (float)rng_below(&rng, 512) / 128 - 2,
              value = (float)rng_below(&rng, 128) / 128;
        struct transition t = {.continues = i % 2, .advantage = 2 * rng_uniform(&rng) - 1, .target = 0.3};
        t.neg_logprob = neg_logprob(continue_score + rng_uniform(&rng) - 0.5, t.continues);
        struct controller_output gradient = ppo_loss(
            &defaults, &t, (struct controller_output){continue_score, value}, &(struct ppo_terms){0});
        CHECK_NEAR(gradient.continue_score,
                   (loss_at(&t, continue_score + h, value) - loss_at(&t, continue_score - h, value)) /
                       (2 * h),
                   1e-5);
        CHECK_NEAR(gradient.value,
                   (loss_at(&t, continue_score, value + h) - loss_at(&t, continue_score, value - h)) /
                       (2 * h),
                   1e-5);
    }
}

/* Gradient descent lowers the continue score where its gradient is positive. */
static void a_good_halt_makes_halting_likelier(void)
{
    struct transition t = {.continues = false, .neg_logprob = log(2), .advantage = 1};
    CHECK(ppo_loss(&defaults, &t, (struct controller_output){0}, &(struct ppo_terms){0}).continue_score > 0);
    t.advantage = -1;
    CHECK(ppo_loss(&defaults, &t, (struct controller_output){0}, &(struct ppo_terms){0}).continue_score < 0);
}

int main(void)
{
    RUN(advantages_are_discounted_sums_of_td_errors);
    RUN(the_loss_is_the_clipped_surrogate);
    RUN(the_gradient_matches_finite_differences);
    RUN(a_good_halt_makes_halting_likelier);
    return tests_status();
}
