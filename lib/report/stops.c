/* The records of stop-eval: where each rule stopped each search, and what that returned. */
#include <string.h>

#include "base/memory.h"
#include "report/record_kind.h"
#include "report/slice.h"
#include "stats/bootstrap.h"
#include "stop/oracle_record.h"

enum { MAX_RULES = 64 };

enum { RETURN, EXPANSIONS, EXACT, FIRST_ACTION, SIGN_ACCURACY, MSE, MAE, FIGURES };
static const char *const figure_names[] = {"return",        "expansions", "exact_stop", "first_action",
                                           "sign_accuracy", "mse",        "mae"};

struct row {
    struct slice_key place;
    size_t index; /* of the episode */
};

struct group {
    int rule_count;
    struct str names[MAX_RULES];
    double sums[MAX_RULES][FIGURES], oracle_value, oracle_expansions, steps;
    struct row *rows;
    double *regrets; /* (episodes, rules) */
    size_t count, row_capacity, regret_capacity;

    /* By step: what the episodes that go on past it return if stopped there, and what those that end there
     * do.
     */
    struct fixed {
        double returns, last_returns, ending;
    } * fixed;
    int longest;
};

static bool claims(const struct record *record)
{
    return record_get(record, "stops").doc && record_get(record, "advantages").doc;
}

/* The figures of a step are weighted by the episode's length. */
static bool read_stop(struct json entry, const struct oracle_record *v, double figures[static FIGURES])
{
    long stop;
    if (json_type(json_get(entry, "rule")) != JSON_STRING || !json_long(json_get(entry, "stop"), &stop) ||
        stop < 0 || stop >= v->length)
        return false;
    figures[RETURN] = stop_return(v->step_rewards, (int)stop);
    figures[EXPANSIONS] = (double)stop + 1;
    figures[EXACT] = stop == v->stop;
    figures[FIRST_ACTION] = !stop == !v->stop;
    for (int i = SIGN_ACCURACY; i < FIGURES; i++)
        figures[i] = v->length * number_at(entry, figure_names[i]);
    return true;
}

static bool read_stops(const struct group *g, struct record *record, const struct oracle_record *v,
                       double (*figures)[FIGURES])
{
    struct json stops = record_get(record, "stops"), entry = json_first(stops);
    if (json_type(stops) != JSON_ARRAY || !json_count(stops) || json_count(stops) > MAX_RULES)
        return fail(&record->bad, "stops is not a list of 1 to %d rules", MAX_RULES);
    for (int r = 0; entry.doc || r < g->rule_count; r++, entry = json_next(entry)) {
        if (g->count && (r == g->rule_count || !json_equals(json_get(entry, "rule"), g->names[r].data)))
            return fail(&record->bad, "stops has other rules than in the records before");
        if (!read_stop(entry, v, figures[r]))
            return fail(&record->bad, "each of stops needs a rule, and a stop within the episode");
    }
    return true;
}

static void add_fixed(struct group *g, const struct oracle_record *v)
{
    if (v->length > g->longest) {
        g->fixed = xrealloc(g->fixed, v->length, sizeof *g->fixed);
        memset(g->fixed + g->longest, 0, (v->length - g->longest) * sizeof *g->fixed);
        g->longest = v->length;
    }
    double paid = 0;
    for (int t = 0; t < v->length - 1; paid += v->step_rewards[t++].cost)
        g->fixed[t].returns += v->step_rewards[t].reward - paid;
    g->fixed[v->length - 1].last_returns += v->step_rewards[v->length - 1].reward - paid;
    g->fixed[v->length - 1].ending++;
}

static bool add(void *state, struct record *record, const struct report_settings *settings)
{
    (void)settings;
    struct group *g = state;
    struct position position;
    struct row row = {.index = g->count};
    struct oracle_record v = {0};
    double figures[MAX_RULES][FIGURES] = {0};
    bool ok = slice_key_read(record, &position, &row.place) && oracle_record_read(record, &v) &&
              read_stops(g, record, &v, figures);
    if (ok) {
        for (struct json e = json_first(record_get(record, "stops")); !g->count && e.doc; e = json_next(e)) {
            str_clear(&g->names[g->rule_count]);
            json_string(json_get(e, "rule"), &g->names[g->rule_count++]);
        }
        RESERVE(g->rows, g->row_capacity, g->count + 1);
        RESERVE(g->regrets, g->regret_capacity, (g->count + 1) * g->rule_count);
        for (int r = 0; r < g->rule_count; r++) {
            g->regrets[g->count * g->rule_count + r] = oracle_value(v.step_rewards) - figures[r][RETURN];
            for (int i = 0; i < FIGURES; i++)
                g->sums[r][i] += figures[r][i];
        }
        g->rows[g->count++] = row;
        g->oracle_value += oracle_value(v.step_rewards), g->oracle_expansions += v.stop + 1,
            g->steps += v.length;
        add_fixed(g, &v);
    }
    free(v.step_rewards);
    return ok;
}

/* The episodes of one game are drawn together. */
static struct bootstrap resample(struct group *g)
{
    qsort(g->rows, g->count, sizeof *g->rows, by_game);
    double *sums = xcalloc(g->count, g->rule_count * sizeof *sums), *sizes = xcalloc(g->count, sizeof *sizes);
    size_t clusters = 0;
    for (size_t i = 0; i < g->count; i++) {
        clusters += !i || by_game(&g->rows[i - 1], &g->rows[i]);
        sizes[clusters - 1]++;
        for (int r = 0; r < g->rule_count; r++)
            sums[(clusters - 1) * g->rule_count + r] += g->regrets[g->rows[i].index * g->rule_count + r];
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
    for (int i = 0; i < FIGURES; i++)
        emit_double(out, figure_names[i], g->sums[r][i] / (i < SIGN_ACCURACY ? (double)g->count : g->steps));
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

static void emit_fixed_curve(const struct group *g, struct str *out)
{
    double count = (double)g->count, running = count, expansions = 0, ended = 0;
    emit_open(out, "fixed_curve", '[');
    for (const struct fixed *f = g->fixed; f < g->fixed + g->longest; running -= f++->ending) {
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

    int order[MAX_RULES];
    for (int r = 0, place; r < g->rule_count; order[place] = r++)
        for (place = r; place && b.means[order[place - 1]] > b.means[r]; place--)
            order[place] = order[place - 1];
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
    free(g->rows);
    free(g->regrets);
    free(g->fixed);
}

static const char *const identity[] = {"search_id", "cost_model", "filters", "split", "rules_id", NULL};

const struct record_kind stops_kind = {
    .name = "stops",
    .identity = identity,
    .claims = claims,
    .size = sizeof(struct group),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_stops,
};
