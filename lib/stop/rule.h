/* Rules for when to stop, as users name them:
 *
 *   now   never
 *   fixed:N      after N expansions; a fraction is met on average
 *   fraction:F   once that share of the budget is spent
 *   left:N       once at most N steps of it are left
 *   nodes:N      once the tree has N nodes
 *   gap:X        once the best move leads by X
 *   DIR          a controller from stop-train
 *
 * Any rule also stops when the search can go no further. */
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

struct rule { /* zeroed at first */
    enum rule_kind kind;
    double threshold;
    struct controller *controller;
    struct fingerprint id;
};

bool rule_open(struct rule *rule, const char *text, struct backend *be, struct error *err);
void rule_close(struct rule *rule); /* whether or not it opened */

bool rule_is_fixed(const char *text, size_t length); /* does it begin as one of those above DIR? */

/* The rule of that kind, from RULE_NOW to RULE_GAP, with the least regret on these episodes. */
struct rule rule_fit(enum rule_kind kind, const struct episodes *training);

/* Notes if its controller learned from other trees, or, given a `cost_model`, at another price. */
void rule_check_source(const struct rule *rule, const char *name, const char *search_id,
                       const char *cost_model);

char *rule_describe(const struct rule *rule); /* its text, or its controller's title; the caller frees it */

/* It goes on while the urge is above 0: at one moment, and at every step of an episode. */
bool rule_continue_score(const struct rule *rule, const struct search_state *state, float *continue_score,
                         struct error *err);
bool rule_follow(const struct rule *rule, const struct episode *episode, float *continue_scores,
                 struct error *err);
