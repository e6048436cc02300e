#include "stop/eval_run.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "stop/rule.h"
#include "stop/stop_metrics.h"
#include "stream/spool.h"

struct named_rule {
    char *name;
    struct rule rule;
};

struct eval_run {
    struct named_rule *rules;
    int count;
    struct episode_set dataset;
    struct spool *held_out; /* records that wait on disk until the baselines have been fitted */
};

/* Where a spooled record came from, for error messages. */
struct record_origin {
    const char *file; /* a command-line argument or a constant, so the pointer stays valid */
    long line_number;
};

static bool add_rule(struct eval_run *run, const char *text, struct backend *be, struct error *err)
{
    const char *equals = folder_exists(text) ? NULL : strchr(text, '=');
    struct named_rule *e = &run->rules[run->count++];
    if (!rule_open(&e->rule, equals ? equals + 1 : text, be, err))
        return false;
    if (equals && (equals == text || rule_is_builtin(text, equals - text)))
        return fail(err, "--rule %s: that name is empty, or looks like another rule", text);
    e->name = equals ? xformat("%.*s", (int)(equals - text), text) : rule_describe(&e->rule);
    for (const struct named_rule *other = run->rules; other < e; other++)
        if (!strcmp(other->name, e->name))
            return fail(err, "two rules are called '%s'; name one, as in --rule NAME=%s", e->name, text);
    return true;
}

static bool has_rule(const struct eval_run *run, const char *name)
{
    for (int i = 0; i < run->count; i++)
        if (!strcmp(run->rules[i].name, name))
            return true;
    return false;
}

/* Fits one rule of each built-in kind, and adds it unless the user gave the same rule. Only `now` and `never`
 * can be added without training episodes. */
static void add_baselines(struct eval_run *run)
{
    const struct episodes *training = &run->dataset.by_split[SPLIT_TRAIN];
    if (!training->count)
        note("there are no training episodes to fit the other baselines on");
    for (enum rule_kind kind = RULE_NOW; kind <= (training->count ? RULE_GAP : RULE_NEVER); kind++) {
        struct rule rule = rule_fit(kind, training);
        char *name = rule_describe(&rule);
        rule.id = fingerprint_of(name);
        if (has_rule(run, name))
            free(name);
        else
            run->rules[run->count++] = (struct named_rule){name, rule};
    }
}

/* Loads the training episodes, and spools the held-out records that are to be evaluated. */
static void read_input(struct eval_run *run, int wanted_split, struct filter *filter)
{
    enum split split;
    for (struct record *record; (record = filter_next(filter));) {
        if (!episode_set_check_record(&run->dataset, record, &split) ||
            (split == SPLIT_TRAIN && !episode_set_add(&run->dataset, record, split, &record->bad)))
            filter_reject(filter, record);
        else if (split != SPLIT_TRAIN && (wanted_split < 0 || wanted_split == (int)split))
            spool_put(run->held_out, &(struct record_origin){record->file, record->line_number},
                      &record->line);
        else
            filter->skipped++;
    }
}

static void emit_stop(const struct named_rule *named, const struct episode *e, const float *continue_scores,
                      struct str *out)
{
    int stop = first_halt(continue_scores, e->length);
    emit_open(out, NULL, '{');
    emit_string(out, "rule", named->name);
    emit_long(out, "stop", stop);
    emit_double(out, "return", stop_return(e->step_rewards, stop));
    if (named->rule.controller) {
        struct stop_metrics metrics = {0};
        stop_metrics_add(&metrics, e, continue_scores);
        emit_double(out, "sign_accuracy",
                    (metrics.by_action[0][true] + metrics.by_action[1][true]) / metrics.steps);
        if (predicts_advantage(&named->rule.controller->config)) {
            emit_double(out, "mse", metrics.squared_error / metrics.steps);
            emit_double(out, "mae", metrics.absolute_error / metrics.steps);
        }
    }
    emit_close(out, '}');
}

/* Adds the rules to the manifest's facts, and returns a fingerprint of their names and ids. */
static struct fingerprint emit_rules_id(const struct eval_run *run, struct str *facts)
{
    size_t begin = facts->length;
    emit_open(facts, "rules", '{');
    for (const struct named_rule *e = run->rules; e < run->rules + run->count; e++)
        emit_string(facts, e->name, e->rule.id.hex);
    emit_close(facts, '}');
    struct fingerprint id = fingerprint_of(facts->data + begin);
    emit_string(facts, "rules_id", id.hex);
    episode_source_emit(&run->dataset.source, facts);
    return id;
}

static bool evaluate_episode(struct eval_run *run, const struct episode *episode, struct str *out,
                             struct error *err)
{
    float continue_scores[TREE_MAX_EXPANSIONS];
    emit_open(out, "stops", '[');
    for (const struct named_rule *e = run->rules; e < run->rules + run->count; e++) {
        if (!rule_score_episode(&e->rule, episode, continue_scores, err))
            return fail_in(err, "%s", e->name);
        emit_stop(e, episode, continue_scores, out);
    }
    emit_close(out, ']');
    return true;
}

/* Loads and evaluates the held-out episodes one at a time. */
static bool evaluate_held_out(struct eval_run *run, struct filter *filter, struct error *err)
{
    struct fingerprint id = emit_rules_id(run, &filter->facts);
    struct record record = {0};
    struct record_origin origin;
    for (spool_rewind(run->held_out); !err->failed && spool_next(run->held_out, &origin, &record.line);) {
        record.file = origin.file, record.line_number = origin.line_number;
        episode_set_clear(&run->dataset);
        const struct episode *episode =
            record_parse(&record) ? episode_set_add(&run->dataset, &record, SPLIT_TEST, err) : NULL;
        emit_string(&record.added, "rules_id", id.hex);
        if (!episode)
            filter_reject(filter, &record);
        else if (evaluate_episode(run, episode, &record.added, err))
            filter_write(filter, &record);
    }
    record_free(&record);
    return !err->failed &&
           (filter->written ||
            fail(err, "there are no held-out episodes; run `split` on the positions before tree-grow, "
                      "and check that stop-oracle's filters keep some"));
}

bool stop_eval_run(const struct stop_eval_settings *s, struct filter *filter, struct error *err)
{
    struct backend *be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, (int)s->jobs, err);
    struct eval_run run = {.rules = xcalloc(s->rules.count + RULE_LEARNED, sizeof *run.rules)};
    for (int i = 0; !err->failed && i < s->rules.count; i++)
        add_rule(&run, s->rules.items[i], be, err);
    if (!err->failed) {
        run.held_out = spool_create_for_entries(sizeof(struct record_origin));
        read_input(&run, s->split, filter);
        for (int i = 0; i < run.count && *run.dataset.source.search_id; i++)
            rule_check_source(&run.rules[i].rule, run.rules[i].name, run.dataset.source.search_id,
                              run.dataset.source.cost_model);
        add_baselines(&run);
        evaluate_held_out(&run, filter, err);
        spool_close(run.held_out);
    }
    for (int i = 0; i < run.count; i++) {
        rule_close(&run.rules[i].rule);
        free(run.rules[i].name);
    }
    free(run.rules);
    episode_set_free(&run.dataset);
    backend_close(be);
    return !err->failed;
}
