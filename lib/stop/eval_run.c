#include "stop/eval_run.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "stop/rule.h"
#include "stop/stop_metrics.h"
#include "stream/spool.h"

struct entrant {
    char *name;
    struct rule rule;
};

struct contest {
    struct entrant *entrants;
    int count;
    struct episode_set dataset;
    struct spool *held_out;
};

struct label {
    const char *file; /* an operand, or a constant */
    long line_number;
};

static bool enter(struct contest *c, const char *text, struct backend *be, struct error *err)
{
    const char *equals = folder_exists(text) ? NULL : strchr(text, '=');
    struct entrant *e = &c->entrants[c->count++];
    if (!rule_open(&e->rule, equals ? equals + 1 : text, be, err))
        return false;
    if (equals && (equals == text || rule_is_fixed(text, equals - text)))
        return fail(err, "--rule %s: that name is empty, or looks like another rule", text);
    e->name = equals ? xformat("%.*s", (int)(equals - text), text) : rule_describe(&e->rule);
    for (const struct entrant *other = c->entrants; other < e; other++)
        if (!strcmp(other->name, e->name))
            return fail(err, "two rules are called '%s'; name one, as in --rule NAME=%s", e->name, text);
    return true;
}

static bool is_entered(const struct contest *c, const char *name)
{
    for (int i = 0; i < c->count; i++)
        if (!strcmp(c->entrants[i].name, name))
            return true;
    return false;
}

static void enter_baselines(struct contest *c)
{
    const struct episodes *training = &c->dataset.of[SPLIT_TRAIN];
    if (!training->count)
        note("there are no training episodes to fit the other baselines on");
    for (enum rule_kind kind = RULE_NOW; kind <= (training->count ? RULE_GAP : RULE_NEVER); kind++) {
        struct rule rule = rule_fit(kind, training);
        char *name = rule_describe(&rule);
        rule.id = fingerprint_of(name);
        if (is_entered(c, name))
            free(name);
        else
            c->entrants[c->count++] = (struct entrant){name, rule};
    }
}

static void read_all(struct contest *c, int wanted, struct filter *filter)
{
    enum split split;
    for (struct record *record; (record = filter_next(filter));) {
        if (!episode_set_admit(&c->dataset, record, &split) ||
            (split == SPLIT_TRAIN && !episode_set_add(&c->dataset, record, split, &record->bad)))
            filter_reject(filter, record);
        else if (split != SPLIT_TRAIN && (wanted < 0 || wanted == (int)split))
            spool_put(c->held_out, &(struct label){record->file, record->line_number}, &record->line);
        else
            filter->skipped++;
    }
}

static void emit_stop(const struct entrant *entrant, const struct episode *e, const float *continue_scores,
                      struct str *out)
{
    int stop = first_halt(continue_scores, e->length);
    emit_open(out, NULL, '{');
    emit_string(out, "rule", entrant->name);
    emit_long(out, "stop", stop);
    emit_double(out, "return", stop_return(e->step_rewards, stop));
    if (entrant->rule.controller) {
        struct stop_metrics card = {0};
        stop_metrics_add(&card, e, continue_scores);
        emit_double(out, "sign_accuracy", (card.by_action[0][true] + card.by_action[1][true]) / card.steps);
        if (predicts_advantage(&entrant->rule.controller->design)) {
            emit_double(out, "mse", card.squared_error / card.steps);
            emit_double(out, "mae", card.absolute_error / card.steps);
        }
    }
    emit_close(out, '}');
}

static struct fingerprint identify(const struct contest *c, struct str *facts)
{
    size_t begin = facts->length;
    emit_open(facts, "rules", '{');
    for (const struct entrant *e = c->entrants; e < c->entrants + c->count; e++)
        emit_string(facts, e->name, e->rule.id.hex);
    emit_close(facts, '}');
    struct fingerprint id = fingerprint_of(facts->data + begin);
    emit_string(facts, "rules_id", id.hex);
    episode_source_emit(&c->dataset.source, facts);
    return id;
}

static bool judge(struct contest *c, const struct episode *episode, struct str *out, struct error *err)
{
    float continue_scores[TREE_MAX_EXPANSIONS];
    emit_open(out, "stops", '[');
    for (const struct entrant *e = c->entrants; e < c->entrants + c->count; e++) {
        if (!rule_follow(&e->rule, episode, continue_scores, err))
            return fail_in(err, "%s", e->name);
        emit_stop(e, episode, continue_scores, out);
    }
    emit_close(out, ']');
    return true;
}

static bool judge_all(struct contest *c, struct filter *filter, struct error *err)
{
    struct fingerprint id = identify(c, &filter->facts);
    struct record record = {0};
    struct label label;
    for (spool_rewind(c->held_out); !err->failed && spool_next(c->held_out, &label, &record.line);) {
        record.file = label.file, record.line_number = label.line_number;
        episode_set_clear(&c->dataset);
        const struct episode *episode =
            record_parse(&record) ? episode_set_add(&c->dataset, &record, SPLIT_TEST, err) : NULL;
        emit_string(&record.added, "rules_id", id.hex);
        if (!episode)
            filter_reject(filter, &record);
        else if (judge(c, episode, &record.added, err))
            filter_write(filter, &record);
    }
    record_free(&record);
    return !err->failed &&
           (filter->written ||
            fail(
                err,
                "there are no held-out episodes; `split` marks the roots, and stop-oracle's filters may drop them"));
}

bool stop_eval_run(const struct stop_eval_settings *s, struct filter *filter, struct error *err)
{
    struct backend *be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, (int)s->jobs, err);
    struct contest c = {.entrants = xcalloc(s->rules.count + RULE_LEARNED, sizeof *c.entrants)};
    for (int i = 0; !err->failed && i < s->rules.count; i++)
        enter(&c, s->rules.items[i], be, err);
    if (!err->failed) {
        c.held_out = spool_open(sizeof(struct label));
        read_all(&c, s->split, filter);
        for (int i = 0; i < c.count && *c.dataset.source.search_id; i++)
            rule_check_source(&c.entrants[i].rule, c.entrants[i].name, c.dataset.source.search_id,
                              c.dataset.source.cost_model);
        enter_baselines(&c);
        judge_all(&c, filter, err);
        spool_close(c.held_out);
    }
    for (int i = 0; i < c.count; i++) {
        rule_close(&c.entrants[i].rule);
        free(c.entrants[i].name);
    }
    free(c.entrants);
    episode_set_free(&c.dataset);
    backend_close(be);
    return !err->failed;
}
