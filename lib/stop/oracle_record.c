#include "stop/oracle_record.h"

#include <stddef.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tree/tree.h"

static const int budget_ranges[][2] = {{1, 3}, {4, 10}, {11, 25}, {26, 60}, {61, 120}};
enum { DRAWS_A_RANGE = 2 };

/* Reads the first `length` numbers of a list into one member of each stake. */
static bool read_column(struct record *record, const char *field, size_t member, struct oracle_record *v)
{
    struct json item = json_first(record_get(record, field));
    for (int t = 0; t < v->length; t++, item = json_next(item)) {
        double *number = (double *)((char *)&v->step_rewards[t] + member);
        if (!json_double(item, number) || !(fabs(*number) < 1e15))
            return fail(&record->bad, "%s has no usable number for step %d", field, t);
    }
    return true;
}

static bool read_length(struct record *record, const char *field, const char *maker, struct oracle_record *v)
{
    struct json list = record_get(record, field);
    if (json_type(list) != JSON_ARRAY || !(v->length = json_count(list)))
        return fail(&record->bad, "needs a list of %s; %s adds one", field, maker);
    if (v->length > TREE_MAX_EXPANSIONS)
        return fail(&record->bad, "%s has more than %d steps", field, TREE_MAX_EXPANSIONS);
    RESERVE(v->step_rewards, v->capacity, v->length);
    return read_column(record, "halt_rewards", offsetof(struct step_reward, reward), v);
}

bool oracle_record_read(struct record *record, struct oracle_record *v)
{
    if (!read_length(record, "advantages", "stop-oracle", v) ||
        !read_column(record, "step_costs", offsetof(struct step_reward, cost), v) ||
        !read_column(record, "advantages", offsetof(struct step_reward, advantage), v))
        return false;
    long budget = 0;
    struct json given = record_get(record, "budget");
    if (json_present(given) && (!json_long(given, &budget) || budget < v->length || budget > 1e6))
        return fail(&record->bad, "budget is not a whole number from the episode's length to a million");
    v->budget = (int)budget;
    for (v->stop = 0; v->stop < v->length - 1 && v->step_rewards[v->stop].advantage > 0;)
        v->stop++;
    return true;
}

static bool set_costs(struct record *record, const struct cost_settings *cost, struct oracle_record *v)
{
    struct json snapshot = json_first(record_get(record, "snapshots"));
    for (int t = 0; t < v->length; t++, snapshot = json_next(snapshot)) {
        long nodes = 0;
        if (cost->maintenance &&
            (!json_long(json_get(snapshot, "nodes"), &nodes) || nodes < 1 || nodes > 1e9))
            return fail(&record->bad, "--maintenance needs snapshots, each with its nodes");
        v->step_rewards[t].cost = step_cost(cost, t, (int)nodes, v->budget);
    }
    return true;
}

static void emit_verdict(const struct oracle_record *v, struct str *out)
{
    emit_double(out, "budget", v->budget ? (double)v->budget : NAN);
    for (int costs = 1; costs >= 0; costs--) {
        emit_open(out, costs ? "step_costs" : "advantages", '[');
        for (const struct step_reward *s = v->step_rewards; s < v->step_rewards + v->length; s++)
            emit_double(out, NULL, costs ? s->cost : s->advantage);
        emit_close(out, ']');
    }
    struct difficulty d = difficulty_of(v->step_rewards, v->length, oracle_value(v->step_rewards));
    emit_long(out, "oracle_stop", v->stop);
    emit_double(out, "oracle_value", oracle_value(v->step_rewards));
    emit_double(out, "halt_reward_range", d.range);
    emit_double(out, "optimal_vs_second_best_gap", d.second_best_gap);
    emit_double(out, "return_variance", d.variance);
    emit_double(out, "softmax_entropy", d.entropy);
    emit_double(out, "regret_of_always_halt", d.regret_of_halting);
    emit_long(out, "reward_curvature", d.curvature);
}

static int draw_budget(const struct record *record, long seed, int episode)
{
    struct json id = record_get(record, "position_id");
    int length;
    const char *text = json_source(json_present(id) ? id : record_get(record, "halt_rewards"), &length);
    const int *range = budget_ranges[episode / DRAWS_A_RANGE];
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
    bool drawn = s->cost.model == COST_BUDGET && !s->budget;
    int episodes = drawn ? DRAWS_A_RANGE * LENGTH(budget_ranges) : 1;
    char *cost_model = describe_cost(&s->cost, s->budget);
    struct oracle_record v = {0};
    for (struct record *record; (record = filter_next(filter));) {
        bool kept = read_length(record, "halt_rewards", "tree-grow", &v) &&
                    episode_filter_keeps_tree(&s->sieve, record, v.step_rewards, v.length);
        char *filters = episode_filter_describe(&s->sieve, record);
        long before = filter->written;
        for (int i = 0, steps = v.length; kept && i < episodes && !record->bad.failed; i++) {
            v.budget = drawn ? draw_budget(record, s->seed, i) : (int)s->budget;
            v.length = v.budget ? MIN(steps, v.budget) : steps;
            if (!set_costs(record, &s->cost, &v))
                break;
            v.stop = oracle_solve(v.step_rewards, v.length, v.budget);
            if (!episode_filter_keeps_episode(&s->sieve, record, v.step_rewards, v.stop))
                continue;
            record_forget_added(record);
            emit_string(&record->added, "cost_model", cost_model);
            emit_string(&record->added, "filters", filters);
            emit_verdict(&v, &record->added);
            filter_write(filter, record);
        }
        if (record->bad.failed)
            filter_reject(filter, record);
        else
            filter->skipped += filter->written == before;
        free(filters);
    }
    free(v.step_rewards);
    free(cost_model);
}
