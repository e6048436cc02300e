/* Stopping rules, which decide when a search halts. Users name them as follows:
 *
 *   now          after the first expansion
 *   never        never early: the search runs to its end
 *   fixed:N      after N expansions; a fractional N is rounded up or down by a hash, to average N
 *   fraction:F   once the fraction F of the budget is spent
 *   left:N       once at most N steps of the budget are left
 *   nodes:N      once the tree has N nodes
 *   gap:X        once the best move leads by X in Q
 *   DIR          when the controller that stop-train saved in DIR says so
 *
 * All but DIR are built-in rules. Every rule gives a state a score, and continues while that is positive. */
#pragma once

#include "stop/controller.h"

#define RULE_WORDS "now|never|fixed|fraction|left|nodes|gap"
enum rule_kind {
    RULE_NOW,
    RULE_NEVER,
    RULE_FIXED,
    RULE_FRACTION,
    RULE_LEFT,
    RULE_NODES,
    RULE_GAP,
    RULE_LEARNED
};

struct rule {
    enum rule_kind kind;
    double threshold;              /* a built-in rule's N, F or X */
    struct controller *controller; /* owned; NULL unless the kind is RULE_LEARNED */
    struct fingerprint id;         /* of a built-in rule's text, or of a controller's files */
};

/* Parses `text`, and loads a controller onto `be` if the text names a folder. */
bool rule_open(struct rule *rule, const char *text, struct backend *be, struct error *err);

/* Also accepts a zeroed rule, or one that failed to open. */
void rule_close(struct rule *rule);

/* Returns whether the first `length` characters have the form of a built-in rule. The number after the colon
 * is not checked. */
bool rule_is_builtin(const char *text, size_t length);

/* Returns the built-in rule of this kind whose threshold has the least regret on the episodes, found by a
 * grid search. The rule's id is left empty. */
struct rule rule_fit(enum rule_kind kind, const struct episodes *training);

/* Prints a note about the rule `name` if its controller was trained with a different search_id or cost_model.
 * A NULL cost_model is not compared. */
void rule_check_source(const struct rule *rule, const char *name, const char *search_id,
                       const char *cost_model);

/* Returns a built-in rule's text, or a controller's title. The caller frees the string. */
char *rule_describe(const struct rule *rule);

/* Scores one state. A built-in rule's score is 1 to continue and 0 to halt. */
bool rule_continue_score(const struct rule *rule, const struct search_state *state, float *continue_score,
                         struct error *err);

/* Scores every step of an episode, overwriting continue_scores (length). */
bool rule_score_episode(const struct rule *rule, const struct episode *episode, float *continue_scores,
                        struct error *err);
