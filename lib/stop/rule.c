#include "stop/rule.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "stop/controller_file.h"

static bool halts(enum rule_kind kind, double threshold, const struct search_state *state)
{
    switch (kind) {
    case RULE_FIXED:
        return state->tree_step.step + 1 + (double)state->random_draw >= threshold;
    case RULE_FRACTION:
        return state->tree_step.step >= threshold * state->budget;
    case RULE_LEFT:
        return state->steps_left <= threshold;
    case RULE_NODES:
        return state->nodes >= threshold;
    case RULE_GAP:
        return state->gap >= threshold;
    default:
        return kind == RULE_NOW;
    }
}

/* Copies the text before any colon into `word`, and returns its rule_kind, or -1 if it names no built-in
 * rule. */
static int kind_of(const char *text, size_t length, char word[static 16])
{
    snprintf(word, 16, "%.*s", (int)MIN(length, strcspn(text, ":")), text);
    return choice_index(RULE_WORDS, word);
}

bool rule_is_builtin(const char *text, size_t length)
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
    if (rule_is_builtin(text, strlen(text))) {
        const struct option number[] = {
            OPT_DOUBLE(word, &rule->threshold, 0, kind == RULE_FRACTION ? 1 : 1e9, ""), OPT_END};
        rule->id = fingerprint_of(text);
        return kind < RULE_FIXED || option_set(number, word, text + length + 1, err);
    }
    if (kind >= 0 || !folder_exists(text))
        return fail(err,
                    "a rule is now, never, fixed:N, fraction:F, left:N, nodes:N, gap:X or a folder from "
                    "stop-train (write ./gap for a folder named gap), not '%s'",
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

/* Returns the i-th threshold of the grid, or NAN after the last. Counts rise by 1 up to 128 and then by 3%,
 * as far as the largest in the data. Gaps are spaced quadratically from 0 to 1. */
static double candidate_threshold(enum rule_kind kind, int i, const struct search_state *largest)
{
    double count = i < 128 ? i + 1 : round(128 * pow(1.03, i - 127));
    switch (kind) {
    case RULE_FIXED:
    case RULE_LEFT:
        return count <= largest->steps_left ? count : NAN;
    case RULE_NODES:
        return count <= largest->nodes ? count : NAN;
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
    struct search_state largest = {0};
    for (const struct episode *e = training->list; e < end; e++) {
        largest.steps_left = MAX(largest.steps_left, e->states[0].steps_left);
        largest.nodes = MAX(largest.nodes, e->states[e->length - 1].nodes);
    }
    struct rule best = {.kind = kind};
    double least_regret = INFINITY, threshold;
    for (int i = 0; !isnan(threshold = candidate_threshold(kind, i, &largest)); i++) {
        double regret = 0;
        for (const struct episode *e = training->list; e < end; e++) {
            int stop = 0;
            while (stop < e->length - 1 && !halts(kind, threshold, &e->states[stop]))
                stop++;
            regret += episode_regret(e, stop);
        }
        if (regret < least_regret)
            least_regret = regret, best.threshold = threshold;
    }
    return best;
}

void rule_check_source(const struct rule *rule, const char *name, const char *search_id,
                       const char *cost_model)
{
    const struct episode_source *source = rule->controller ? &rule->controller->source : NULL;
    if (source && strcmp(source->search_id, search_id) != 0)
        note("%s learned from trees that were grown with another engine or other settings", name);
    if (source && cost_model && strcmp(source->cost_model, cost_model) != 0)
        note("%s learned under the cost '%s', not '%s'", name, source->cost_model, cost_model);
}

char *rule_describe(const struct rule *rule)
{
    if (rule->controller)
        return controller_title(&rule->controller->config);
    int length;
    const char *word = choice_word(RULE_WORDS, rule->kind, &length);
    return rule->kind < RULE_FIXED ? xformat("%.*s", length, word)
                                   : xformat("%.*s:%g", length, word, rule->threshold);
}

bool rule_score_episode(const struct rule *rule, const struct episode *episode, float *continue_scores,
                        struct error *err)
{
    if (rule->controller)
        return controller_score_episode(rule->controller, episode, continue_scores, err);
    for (int t = 0; t < episode->length; t++)
        continue_scores[t] = !halts(rule->kind, rule->threshold, &episode->states[t]);
    return true;
}

bool rule_continue_score(const struct rule *rule, const struct search_state *state, float *continue_score,
                         struct error *err)
{
    struct search_state only = *state;
    return rule_score_episode(rule, &(struct episode){.states = &only, .length = 1}, continue_score, err);
}
