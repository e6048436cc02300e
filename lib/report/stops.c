/* The kind `stops`: records of stop-eval, which show where each stopping rule ended each search.
 * An episode is one search. Stopping at a step returns that step's reward minus the costs of the earlier
 * steps. The oracle stops at the step with the best return, and a rule's regret is the oracle's return minus
 * its own. */
#include <string.h>

#include "base/memory.h"
#include "report/record_kind.h"
#include "report/slice.h"
#include "stats/bootstrap.h"
#include "stop/oracle_record.h"

enum { MAX_RULES = 64 };

enum { RETURN, EXPANSIONS, EXACT, FIRST_ACTION, SIGN_ACCURACY, MSE, MAE, STOP_METRICS };
static const char *const metric_names[] = {"return",        "expansions", "exact_stop", "first_action",
                                           "sign_accuracy", "mse",        "mae"};

struct episode_row {
    struct slice_key key;
    size_t index; /* the episode's row in `regrets` */
};

struct group {
    int rule_count;
    struct str names[MAX_RULES];
    double sums[MAX_RULES][STOP_METRICS], oracle_value, oracle_expansions, steps;
    struct episode_row *episodes;
    double *regrets; /* (episodes, rules) */
    size_t count, episode_capacity, regret_capacity;

    /* Sums for the baseline that always stops at step t, indexed by t. */
    struct fixed_step {
        double returns;      /* of the episodes that go on past t, if they are stopped at t */
        double last_returns; /* of the episodes whose last step is t */
        double ending;       /* the number of episodes whose last step is t */
    } * fixed_steps;
    int longest; /* the steps of the longest episode, and the length of `fixed_steps` */
};

static bool accepts(const struct record *record)
{
    return record_get(record, "stops").doc && record_get(record, "advantages").doc;
}

/* Reads one rule's result in one episode. The metrics from SIGN_ACCURACY on are means over steps, so they are
 * weighted by the episode's length. */
static bool read_stop(struct json entry, const struct oracle_record *episode,
                      double metrics[static STOP_METRICS])
{
    long stop;
    if (json_type(json_get(entry, "rule")) != JSON_STRING || !json_long(json_get(entry, "stop"), &stop) ||
        stop < 0 || stop >= episode->length)
        return false;
    metrics[RETURN] = stop_return(episode->step_rewards, (int)stop);
    metrics[EXPANSIONS] = (double)stop + 1;
    metrics[EXACT] = stop == episode->stop;
    metrics[FIRST_ACTION] = !stop == !episode->stop;
    for (int i = SIGN_ACCURACY; i < STOP_METRICS; i++)
        metrics[i] = episode->length * number_at(entry, metric_names[i]);
    return true;
}

static bool read_stops(const struct group *g, struct record *record, const struct oracle_record *episode,
                       double (*metrics)[STOP_METRICS])
{
    struct json stops = record_get(record, "stops"), entry = json_first(stops);
    if (json_type(stops) != JSON_ARRAY || !json_count(stops) || json_count(stops) > MAX_RULES)
        return fail(&record->bad, "stops is not a list of 1 to %d rules", MAX_RULES);
    for (int r = 0; entry.doc || r < g->rule_count; r++, entry = json_next(entry)) {
        if (g->count && (r == g->rule_count || !json_equals(json_get(entry, "rule"), g->names[r].data)))
            return fail(&record->bad, "stops lists different rules than the earlier records");
        if (!read_stop(entry, episode, metrics[r]))
            return fail(&record->bad, "each entry of stops needs a rule, and a stop within the episode");
    }
    return true;
}

static void add_fixed_steps(struct group *g, const struct oracle_record *episode)
{
    if (episode->length > g->longest) {
        g->fixed_steps = xrealloc(g->fixed_steps, episode->length, sizeof *g->fixed_steps);
        memset(g->fixed_steps + g->longest, 0, (episode->length - g->longest) * sizeof *g->fixed_steps);
        g->longest = episode->length;
    }
    double cost = 0;
    for (int t = 0; t < episode->length - 1; cost += episode->step_rewards[t++].cost)
        g->fixed_steps[t].returns += episode->step_rewards[t].reward - cost;
    g->fixed_steps[episode->length - 1].last_returns +=
        episode->step_rewards[episode->length - 1].reward - cost;
    g->fixed_steps[episode->length - 1].ending++;
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    (void)settings;
    struct group *g = state;
    struct position position;
    struct episode_row episode_row = {.index = g->count};
    struct oracle_record episode = {0};
    double metrics[MAX_RULES][STOP_METRICS] = {0};
    bool ok = slice_key_read(record, &position, &episode_row.key) && oracle_record_read(record, &episode) &&
              read_stops(g, record, &episode, metrics);
    if (ok) {
        for (struct json e = json_first(record_get(record, "stops")); !g->count && e.doc; e = json_next(e)) {
            str_clear(&g->names[g->rule_count]);
            json_string(json_get(e, "rule"), &g->names[g->rule_count++]);
        }
        RESERVE(g->episodes, g->episode_capacity, g->count + 1);
        RESERVE(g->regrets, g->regret_capacity, (g->count + 1) * g->rule_count);
        for (int r = 0; r < g->rule_count; r++) {
            g->regrets[g->count * g->rule_count + r] =
                oracle_value(episode.step_rewards) - metrics[r][RETURN];
            for (int i = 0; i < STOP_METRICS; i++)
                g->sums[r][i] += metrics[r][i];
        }
        g->episodes[g->count++] = episode_row;
        g->oracle_value += oracle_value(episode.step_rewards), g->oracle_expansions += episode.stop + 1,
            g->steps += episode.length;
        add_fixed_steps(g, &episode);
    }
    free(episode.step_rewards);
    return ok;
}

/* Bootstraps the rules' mean regrets. Games are resampled whole, because the episodes of one game are not
 * independent. */
static struct bootstrap resample(struct group *g)
{
    qsort(g->episodes, g->count, sizeof *g->episodes, by_game);
    double *sums = xcalloc(g->count, g->rule_count * sizeof *sums), *sizes = xcalloc(g->count, sizeof *sizes);
    size_t clusters = 0;
    for (size_t i = 0; i < g->count; i++) {
        clusters += !i || by_game(&g->episodes[i - 1], &g->episodes[i]);
        sizes[clusters - 1]++;
        for (int r = 0; r < g->rule_count; r++)
            sums[(clusters - 1) * g->rule_count + r] += g->regrets[g->episodes[i].index * g->rule_count + r];
    }
    struct bootstrap b = bootstrap_means(sums, sizes, clusters, g->rule_count);
    free(sums);
    free(sizes);
    return b;
}

static void emit_rule(const struct group *g, const struct bootstrap *b, int r, struct str *out)
{
    struct estimate regret = bootstrap_estimate(b, r, -1);
    emit_open(out, NULL, '{');
    emit_string(out, "rule", g->names[r].data);
    emit_double(out, "regret", regret.value);
    for (int i = 0; i < STOP_METRICS; i++)
        emit_double(out, metric_names[i], g->sums[r][i] / (i < SIGN_ACCURACY ? (double)g->count : g->steps));
    emit_open(out, "intervals", '{');
    emit_interval(out, "regret", regret);
    emit_close(out, '}');
    emit_open(out, "regret_less", '{');
    for (int other = 0; other < g->rule_count; other++) {
        struct estimate difference = bootstrap_estimate(b, r, other);
        if (other == r)
            continue;
        emit_open(out, g->names[other].data, '{');
        emit_double(out, "difference", difference.value);
        emit_double(out, "lower", difference.lower);
        emit_double(out, "upper", difference.upper);
        emit_close(out, '}');
    }
    emit_close(out, '}');
    emit_close(out, '}');
}

/* Emits [mean expansions, mean return] for stopping every episode at step 0, 1, 2 and so on. An episode that
 * is shorter stops at its last step. */
static void emit_fixed_curve(const struct group *g, struct str *out)
{
    double count = (double)g->count, running = count, expansions = 0, ended = 0;
    emit_open(out, "fixed_curve", '[');
    for (const struct fixed_step *f = g->fixed_steps; f < g->fixed_steps + g->longest;
         running -= f++->ending) {
        expansions += running, ended += f->last_returns;
        emit_open(out, NULL, '[');
        emit_double(out, NULL, expansions / count);
        emit_double(out, NULL, (f->returns + ended) / count);
        emit_close(out, ']');
    }
    emit_close(out, ']');
}

static void emit(void *state, struct str *out)
{
    struct group *g = state;
    struct bootstrap b = resample(g);
    emit_long(out, "episodes", (long)g->count);
    emit_long(out, "games", (long)b.clusters);
    emit_double(out, "oracle_return", g->oracle_value / (double)g->count);
    emit_double(out, "oracle_expansions", g->oracle_expansions / (double)g->count);

    int order[MAX_RULES]; /* the rules by mean regret, lowest first: an insertion sort */
    for (int r = 0, rank; r < g->rule_count; order[rank] = r++)
        for (rank = r; rank && b.means[order[rank - 1]] > b.means[r]; rank--)
            order[rank] = order[rank - 1];
    emit_open(out, "rules", '[');
    for (int i = 0; i < g->rule_count; i++)
        emit_rule(g, &b, order[i], out);
    emit_close(out, ']');
    emit_fixed_curve(g, out);
    free(b.means);
}

static void release(void *state)
{
    struct group *g = state;
    for (int r = 0; r < g->rule_count; r++)
        str_free(&g->names[r]);
    free(g->episodes);
    free(g->regrets);
    free(g->fixed_steps);
}

static const char *const identity[] = {"search_id", "cost_model", "filters", "split", "rules_id", NULL};

const struct record_kind stops_kind = {
    .name = "stops",
    .identity = identity,
    .accepts = accepts,
    .size = sizeof(struct group),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_stops,
};
