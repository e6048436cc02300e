/* Tests best-first search against exhaustive scoring. The model is fake: a token's log-probability is a hash
 * of the tokens that lead to it. */
#include "inference/best_first.h"
#include "base/hash.h"
#include "base/memory.h"
#include "check.h"
#include "transformer/pass.h"

enum { MAX_REQUESTS = 40, TOKENS = 3 };

static struct rng rng = {2026};
static float steepness;

/* There are only four values, so answers often tie. */
static float logprob_of(uint64_t path)
{
    return -steepness * (float)(hash_mix(path, 0) % 4);
}

static uint64_t path_to(const struct forest *f, int node)
{
    return node == NO_NODE ? 1 : hash_mix(path_to(f, f->nodes[node].parent), f->nodes[node].token);
}

static void add_tokens(struct token_ids *list, int max_count)
{
    for (int count = 1 + (int)rng_below(&rng, max_count); count > 0; count--)
        token_ids_add(list, (int)rng_below(&rng, TOKENS));
}

/* Adds a random prompt and its answers to the forest, and returns the index of the first best answer. The
 * vocabulary is so small that prompts repeat, and that one prompt can continue into another's answer. */
static int add_random_request(struct inference_request *q, struct forest *f)
{
    q->prompt.count = q->answers.count = q->answer_ends.count = 0;
    add_tokens(&q->prompt, 5);
    q->node = forest_add_tokens(f, NO_NODE, q->prompt.ids, q->prompt.count, true);
    int best = -1;
    double best_sum = -INFINITY;
    for (int a = 0, count = 1 + (int)rng_below(&rng, 60); a < count; a++) {
        int first = q->answers.count;
        add_tokens(&q->answers, 6);
        token_ids_add(&q->answers, TOKENS);
        token_ids_add(&q->answer_ends, q->answers.count);
        forest_add_answer(f, q->node, q->answers.ids + first, q->answers.count - first, true);
        double sum = 0;
        uint64_t path = path_to(f, q->node);
        for (int i = first; i < q->answers.count; i++)
            sum += logprob_of(path = hash_mix(path, q->answers.ids[i]));
        if (sum > best_sum)
            best_sum = sum, best = a;
    }
    return best;
}

/* Fakes a forward pass over the pending nodes, and returns their number. */
static int compute(struct forest *f, bool *done, float *logprobs)
{
    int rows = 0;
    for (int i = 0; i < f->count; i++)
        if (f->nodes[i].pending) {
            CHECK(f->nodes[i].parent == NO_NODE || done[f->nodes[i].parent]);
            done[i] = true, rows++;
        }
    for (int t = 0; t < f->target_count; t++) {
        CHECK(f->nodes[f->targets[t].node].pending);
        logprobs[t] = logprob_of(hash_mix(path_to(f, f->targets[t].node), f->targets[t].token));
    }
    struct pass pass = {0};
    pass_build(&pass, f, PAD_NOTHING);
    pass_free(&pass);
    return rows;
}

static void finds_the_likeliest_answer_without_computing_every_node(void)
{
    struct inference_request requests[MAX_REQUESTS] = {0};
    struct forest f = {0};
    struct best_first search = {0};
    long rows = 0, nodes = 0;
    for (int trial = 0; trial < 200 && !checks_failed; trial++) {
        int count = 1 + (int)rng_below(&rng, trial % 2 ? 3 : MAX_REQUESTS), best[MAX_REQUESTS];
        steepness = (float)(trial % 5) / 2;
        forest_clear(&f);
        for (int i = 0; i < count; i++)
            best[i] = add_random_request(&requests[i], &f);
        forest_assign_slots(&f);
        bool *done = xcalloc(f.count, sizeof *done);
        float *logprobs = xcalloc(f.target_count, sizeof *logprobs);
        for (best_first_begin(&search, &f, requests, count); best_first_next_pass(&search);
             best_first_update(&search, logprobs))
            rows += compute(&f, done, logprobs);
        nodes += f.count;
        for (int i = 0; i < count; i++)
            CHECK_THAT(requests[i].best == best[i], "trial %d: %d, not %d", trial, requests[i].best, best[i]);
        free(done);
        free(logprobs);
    }
    CHECK_THAT(rows < nodes * 3 / 4, "%ld rows for %ld nodes", rows, nodes);
    for (int i = 0; i < MAX_REQUESTS; i++)
        inference_request_free(&requests[i]);
    best_first_free(&search);
    forest_free(&f);
}

int main(void)
{
    RUN(finds_the_likeliest_answer_without_computing_every_node);
    return tests_status();
}
