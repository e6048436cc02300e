#include "stop/rule.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "stop/controller_file.h"

static bool halts(enum rule_kind kind, double threshold, const struct search_state *m)
{
    switch (kind) {
    case RULE_FIXED:
        return m->tree_step.step + 1 + (double)m->random_draw >= threshold;
    case RULE_FRACTION:
        return m->tree_step.step >= threshold * m->budget;
    case RULE_LEFT:
        return m->left <= threshold;
    case RULE_NODES:
        return m->nodes >= threshold;
    case RULE_GAP:
        return m->gap >= threshold;
    default:
        return kind == RULE_NOW;
    }
}

static int kind_of(const char *text, size_t length, char word[static 16])
{
    snprintf(word, 16, "%.*s", (int)MIN(length, strcspn(text, ":")), text);
    return choice_index(RULE_WORDS, word);
}

bool rule_is_fixed(const char *text, size_t length)
{
    int kind = kind_of(text, length, (char[16]){0});
    return kind >= 0 && (kind >= RULE_FIXED) == (strcspn(text, ":") < length);
}

bool rule_open(struct rule *rule, const char *text, struct backend *be, struct error *err)
{
    char word[16];
    size_t length = strcspn(text, ":");
    int kind = kind_of(text, length, word);
    *rule = (struct rule){.kind = kind < 0 ? RULE_LEARNED : kind};
    if (rule_is_fixed(text, strlen(text))) {
        const struct option number[] = {
            OPT_DOUBLE(word, &rule->threshold, 0, kind == RULE_FRACTION ? 1 : 1e9, ""), OPT_END};
        rule->id = fingerprint_of(text);
        return kind < RULE_FIXED || option_set(number, word, text + length + 1, err);
    }
    if (kind >= 0 || !folder_exists(text))
        return fail(err,
                    "a rule is now, never, fixed:N, fraction:F, left:N, nodes:N, gap:X or a folder from "
                    "stop-train (./gap, if it has such a name), not '%s'",
                    text);
    rule->controller = xcalloc(1, sizeof *rule->controller);
    return controller_load(rule->controller, &rule->id, text, be, err);
}

void rule_close(struct rule *rule)
{
    if (rule->controller)
        controller_close(rule->controller);
    free(rule->controller);
}

/* The i-th threshold to try, or NAN past the last. Counts go one by one at first, then by 3%. */
static double candidate(enum rule_kind kind, int i, const struct search_state *most)
{
    double count = i < 128 ? i + 1 : round(128 * pow(1.03, i - 127));
    switch (kind) {
    case RULE_FIXED:
    case RULE_LEFT:
        return count <= most->left ? count : NAN;
    case RULE_NODES:
        return count <= most->nodes ? count : NAN;
    case RULE_FRACTION:
        return i <= 100 ? i / 100.0 : NAN;
    case RULE_GAP:
        return i <= 200 ? i * i / 40000.0 : NAN;
    default:
        return NAN;
    }
}

struct rule rule_fit(enum rule_kind kind, const struct episodes *training)
{
    const struct episode *end = training->list + training->count;
    struct search_state most = {0};
    for (const struct episode *e = training->list; e < end; e++) {
        most.left = MAX(most.left, e->states[0].left);
        most.nodes = MAX(most.nodes, e->states[e->length - 1].nodes);
    }
    struct rule best = {.kind = kind};
    double least = INFINITY, threshold;
    for (int i = 0; !isnan(threshold = candidate(kind, i, &most)); i++) {
        double regret = 0;
        for (const struct episode *e = training->list; e < end; e++) {
            int stop = 0;
            while (stop < e->length - 1 && !halts(kind, threshold, &e->states[stop]))
                stop++;
            regret += episode_regret(e, stop);
        }
        if (regret < least)
            least = regret, best.threshold = threshold;
    }
    return best;
}

void rule_check_source(const struct rule *rule, const char *name, const char *search_id,
                       const char *cost_model)
{
    const struct episode_source *own = rule->controller ? &rule->controller->source : NULL;
    if (own && strcmp(own->search_id, search_id) != 0)
        note("%s learned from trees that were grown with another engine or other settings", name);
    if (own && cost_model && strcmp(own->cost_model, cost_model) != 0)
        note("%s learned under the cost '%s', not '%s'", name, own->cost_model, cost_model);
}

char *rule_describe(const struct rule *rule)
{
    if (rule->controller)
        return controller_title(&rule->controller->design);
    int length;
    const char *word = choice_word(RULE_WORDS, rule->kind, &length);
    return rule->kind < RULE_FIXED ? xformat("%.*s", length, word)
                                   : xformat("%.*s:%g", length, word, rule->threshold);
}

bool rule_follow(const struct rule *rule, const struct episode *episode, float *continue_scores,
                 struct error *err)
{
    if (rule->controller)
        return controller_follow(rule->controller, episode, continue_scores, err);
    for (int t = 0; t < episode->length; t++)
        continue_scores[t] = !halts(rule->kind, rule->threshold, &episode->states[t]);
    return true;
}

bool rule_continue_score(const struct rule *rule, const struct search_state *state, float *continue_score,
                         struct error *err)
{
    struct search_state only = *state;
    return rule_follow(rule, &(struct episode){.states = &only, .length = 1}, continue_score, err);
}
