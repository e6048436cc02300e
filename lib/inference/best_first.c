#include "inference/best_first.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

/* A pass reads all the weights, which takes as long as computing some tens of rows. So it pays to compute
 * more than is sure to be needed, and to go on past tokens that are not scored yet, taking each at a GUESS.
 */
enum { ROWS_A_PASS = 96, FEWEST_ROWS = 4 }; /* for the batch; for each question */
static const double GUESS = -1.5;

struct candidate {
    double logprob; /* of its steps before `next` */
    int next, end;
    int asked; /* steps in this pass */
};

void best_first_begin(struct best_first *s, struct forest *forest, struct inference_request *questions,
                      int count)
{
    s->forest = forest, s->questions = questions, s->count = count;
    s->candidate_count = 0;
    memcpy(RESERVE(s->steps, s->step_capacity, forest->target_count), forest->targets,
           forest->target_count * sizeof *s->steps);
    for (int i = 0; i < forest->target_count; i++)
        forest->nodes[s->steps[i].node].pending = false;
    forest->target_count = 0;

    int first = 0;
    for (const struct inference_request *q = questions; q < questions + count; first += q++->answers.count) {
        for (int node = q->node; node != NO_NODE; node = forest->nodes[node].parent)
            forest->nodes[node].pending = true;
        RESERVE(s->candidates, s->candidate_capacity, s->candidate_count + q->ends.count);
        for (int a = 0; a < q->ends.count; a++)
            s->candidates[s->candidate_count++] =
                (struct candidate){0, first + (a ? q->ends.ids[a - 1] : 0), first + q->ends.ids[a], 0};
    }
}

/* How many of its next steps the coming pass can score. */
static int steps_due(const struct best_first *s, const struct candidate *c)
{
    int step = c->next;
    while (step < c->end && s->forest->nodes[s->steps[step].node].pending)
        step++;
    return step - c->next;
}

static int best_finished(const struct candidate *list, int count)
{
    int best = -1;
    for (int i = 0; i < count; i++)
        if (list[i].next == list[i].end && (best < 0 || list[i].logprob > list[best].logprob))
            best = i;
    return best;
}

/* Makes the most promising node due, of those that may lead to `to_beat` or better. */
static bool follow_a_lead(struct best_first *s, const struct candidate *list, int count, double to_beat,
                          bool guess)
{
    int lead = -1;
    double promise = -INFINITY;
    for (const struct candidate *c = list; c < list + count; c++) {
        int pending = steps_due(s, c);
        double hope = c->logprob + GUESS * pending;
        if (c->next + pending < c->end && c->logprob >= to_beat && hope > promise && (guess || !pending))
            lead = c->next + pending, promise = hope;
    }
    if (lead >= 0)
        s->forest->nodes[s->steps[lead].node].pending = true;
    return lead >= 0;
}

bool best_first_next_pass(struct best_first *s)
{
    int budget = MAX(FEWEST_ROWS, ROWS_A_PASS / s->count);
    struct candidate *list = s->candidates;
    for (struct inference_request *q = s->questions; q < s->questions + s->count; list += q++->ends.count) {
        q->best = best_finished(list, q->ends.count);
        double to_beat = q->best < 0 ? -INFINITY : list[q->best].logprob;
        for (int rows = 0; rows < budget || q->best >= 0; rows++)
            if (!follow_a_lead(s, list, q->ends.count, to_beat, rows < budget))
                break;
    }
    for (struct candidate *c = s->candidates; c < list; c++) {
        c->asked = steps_due(s, c);
        for (const struct next_token *step = s->steps + c->next; step < s->steps + c->next + c->asked; step++)
            forest_add_target(s->forest, step->node, step->token);
    }
    return s->forest->target_count;
}

void best_first_update(struct best_first *s, const float *logprobs)
{
    for (struct candidate *c = s->candidates; c < s->candidates + s->candidate_count; c++)
        for (int i = 0; i < c->asked; i++, c->next++)
            c->logprob += *logprobs++;
}

void best_first_free(struct best_first *s)
{
    free(s->steps);
    free(s->candidates);
}
