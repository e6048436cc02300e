#include "stop/oracle_record.h"

#include <stddef.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tree/tree.h"

static const int budget_ranges[][2] = {{1, 3}, {4, 10}, {11, 25}, {26, 60}, {61, 120}};
enum { BUDGETS_PER_RANGE = 2 };

/* Reads the first oracle->length numbers of the list `field` into the step_rewards, each at the byte offset
 * `member` of its struct. */
static bool read_column(struct record *record, const char *field, size_t member, struct oracle_record *oracle)
{
    struct json item = json_first(record_get(record, field));
    for (int t = 0; t < oracle->length; t++, item = json_next(item)) {
        double *number = (double *)((char *)&oracle->step_rewards[t] + member);
        if (!json_double(item, number) || !(fabs(*number) < 1e15))
            return fail(&record->bad, "%s has no usable number for step %d", field, t);
    }
    return true;
}

/* Takes the episode's length from the list `field`, which `program` writes, and reads that many halt
 * rewards. */
static bool read_length(struct record *record, const char *field, const char *program,
                        struct oracle_record *oracle)
{
    struct json list = record_get(record, field);
    if (json_type(list) != JSON_ARRAY || !(oracle->length = json_count(list)))
        return fail(&record->bad, "needs a list of %s; %s adds one", field, program);
    if (oracle->length > TREE_MAX_EXPANSIONS)
        return fail(&record->bad, "%s has more than %d steps", field, TREE_MAX_EXPANSIONS);
    RESERVE(oracle->step_rewards, oracle->capacity, oracle->length);
    return read_column(record, "halt_rewards", offsetof(struct step_reward, reward), oracle);
}

bool oracle_record_read(struct record *record, struct oracle_record *oracle)
{
    if (!read_length(record, "advantages", "stop-oracle", oracle) ||
        !read_column(record, "step_costs", offsetof(struct step_reward, cost), oracle) ||
        !read_column(record, "advantages", offsetof(struct step_reward, advantage), oracle))
        return false;
    long budget = 0;
    struct json given = record_get(record, "budget");
    if (json_present(given) && (!json_long(given, &budget) || budget < oracle->length || budget > 1e6))
        return fail(&record->bad, "budget is not a whole number from the episode's length to a million");
    oracle->budget = (int)budget;
    for (oracle->stop = 0;
         oracle->stop < oracle->length - 1 && oracle->step_rewards[oracle->stop].advantage > 0;)
        oracle->stop++;
    return true;
}

static bool set_costs(struct record *record, const struct cost_settings *cost, struct oracle_record *oracle)
{
    struct json snapshot = json_first(record_get(record, "snapshots"));
    for (int t = 0; t < oracle->length; t++, snapshot = json_next(snapshot)) {
        long nodes = 0;
        if (cost->maintenance &&
            (!json_long(json_get(snapshot, "nodes"), &nodes) || nodes < 1 || nodes > 1e9))
            return fail(&record->bad, "--maintenance needs snapshots, each with its nodes");
        oracle->step_rewards[t].cost = step_cost(cost, t, (int)nodes, oracle->budget);
    }
    return true;
}

static void emit_oracle_fields(const struct oracle_record *oracle, struct str *out)
{
    emit_double(out, "budget", oracle->budget ? (double)oracle->budget : NAN);
    for (int costs = 1; costs >= 0; costs--) {
        emit_open(out, costs ? "step_costs" : "advantages", '[');
        for (const struct step_reward *s = oracle->step_rewards; s < oracle->step_rewards + oracle->length;
             s++)
            emit_double(out, NULL, costs ? s->cost : s->advantage);
        emit_close(out, ']');
    }
    struct difficulty d =
        difficulty_of(oracle->step_rewards, oracle->length, oracle_value(oracle->step_rewards));
    emit_long(out, "oracle_stop", oracle->stop);
    emit_double(out, "oracle_value", oracle_value(oracle->step_rewards));
    emit_double(out, "halt_reward_range", d.range);
    emit_double(out, "optimal_vs_second_best_gap", d.second_best_gap);
    emit_double(out, "return_variance", d.variance);
    emit_double(out, "softmax_entropy", d.entropy);
    emit_double(out, "regret_of_always_halt", d.regret_of_halting);
    emit_long(out, "reward_curvature", d.curvature);
}

/* Samples the budget of one of a tree's ten episodes, two from each range. The generator is seeded by a hash
 * of position_id, so a tree's budgets do not depend on the order of the input. */
static int sample_budget(const struct record *record, long seed, int episode)
{
    struct json id = record_get(record, "position_id");
    int length;
    const char *text = json_source(json_present(id) ? id : record_get(record, "halt_rewards"), &length);
    const int *range = budget_ranges[episode / BUDGETS_PER_RANGE];
    struct rng rng = {hash_mix(hash_bytes(seed, text, length), episode)};
    return range[0] + (int)rng_below(&rng, range[1] - range[0] + 1);
}

static char *describe_cost(const struct cost_settings *cost, long budget)
{
    if (cost->model == COST_LINEAR)
        return xformat("linear %g", cost->step_cost);
    if (cost->model == COST_POWER)
        return xformat("power %g, exponent %g", cost->step_cost, cost->exponent);
    struct str text = {0};
    str_puts(&text, "budget");
    if (budget)
        str_printf(&text, " %ld", budget);
    if (cost->maintenance)
        str_printf(&text, ", maintenance %g", cost->maintenance);
    return text.data;
}

void oracle_records_write(struct filter *filter, struct oracle_settings *s)
{
    bool sampled = s->cost.model == COST_BUDGET && !s->budget;
    int episodes = sampled ? BUDGETS_PER_RANGE * LENGTH(budget_ranges) : 1;
    char *cost_model = describe_cost(&s->cost, s->budget);
    struct oracle_record oracle = {0};
    for (struct record *record; (record = filter_next(filter));) {
        bool kept = read_length(record, "halt_rewards", "tree-grow", &oracle) &&
                    episode_filter_keeps_tree(&s->episode_filter, record, oracle.step_rewards, oracle.length);
        char *filters = episode_filter_describe(&s->episode_filter, record);
        long before = filter->written;
        for (int i = 0, steps = oracle.length; kept && i < episodes && !record->bad.failed; i++) {
            oracle.budget = sampled ? sample_budget(record, s->seed, i) : (int)s->budget;
            oracle.length = oracle.budget ? MIN(steps, oracle.budget) : steps;
            if (!set_costs(record, &s->cost, &oracle))
                break;
            oracle.stop = oracle_solve(oracle.step_rewards, oracle.length, oracle.budget);
            if (!episode_filter_keeps_episode(&s->episode_filter, record, oracle.step_rewards, oracle.stop))
                continue;
            record_forget_added(record);
            emit_string(&record->added, "cost_model", cost_model);
            emit_string(&record->added, "filters", filters);
            emit_oracle_fields(&oracle, &record->added);
            filter_write(filter, record);
        }
        if (record->bad.failed)
            filter_reject(filter, record);
        else
            filter->skipped += filter->written == before;
        free(filters);
    }
    free(oracle.step_rewards);
    free(cost_model);
}
