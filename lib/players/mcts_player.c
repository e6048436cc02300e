#include "players/mcts_player.h"

#include "base/memory.h"
#include "chess/notation.h"
#include "player/threaded_player.h"
#include "stop/rule.h"

/* Each worker thread has its own tree, and its own copy of the stopping rule. */
struct worker_search {
    struct mcts mcts;
    struct backend *be;
    struct rule rule;
};

struct mcts_player {
    struct threaded_player threaded;
    struct evaluator *evaluator;
    struct worker_search *searches;
    int jobs;
};

/* Expands one node at a time. Besides the rule, a cancelled request or a deadline ends the search. */
static void answer(struct threaded_player *threaded, int worker, struct request *request)
{
    struct worker_search *search = &((struct mcts_player *)threaded)->searches[worker];
    struct mcts *mcts = &search->mcts;
    struct reply *reply = &request->reply;
    double began = clock_seconds();
    float random_draw = random_draw_of(&request->board);
    int best = 0;
    mcts_begin(mcts, &request->board, request->game);
    for (float continue_score = 1; continue_score > 0 && mcts_expand(mcts, &reply->error);) {
        struct search_state state =
            search_state_of(&mcts->snapshot, (int)mcts->settings->expansions, random_draw);
        best = snapshot_best(&mcts->snapshot);
        if (!rule_continue_score(&search->rule, &state, &continue_score, &reply->error) ||
            !threaded_player_is_wanted(threaded, worker))
            break;
        if (request->deadline && clock_seconds() > request->deadline)
            break;
    }
    if (reply->error.failed) {
        reply->status = mcts->status == SEARCH_BAD_POSITION ? REPLY_REFUSED : REPLY_FAILED;
        return;
    }
    str_puts(&reply->text, uci_of(mcts->tree.nodes[best].move).text);
    reply->expansions = mcts->tree.expansions;
    reply->latency_ms = 1000 * (clock_seconds() - began);
}

static void emit_facts(struct player *player, struct str *facts)
{
    evaluator_emit_facts(((struct mcts_player *)player)->evaluator, facts);
}

static void close_player(struct player *player)
{
    struct mcts_player *self = (struct mcts_player *)player;
    threaded_player_stop(&self->threaded);
    for (struct worker_search *search = self->searches; search < self->searches + self->jobs; search++) {
        mcts_free(&search->mcts);
        rule_close(&search->rule);
        backend_close(search->be);
    }
    evaluator_close(self->evaluator);
    free(self->searches);
    free(self);
}

static void set_name_and_id(struct mcts_player *self, const struct mcts_player_settings *s)
{
    struct player *player = &self->threaded.player;
    const struct rule *rule = &self->searches->rule;
    int length;
    const char *evaluator = choice_word(EVALUATOR_WORDS, s->mcts.evaluator.kind, &length);
    player->name = xformat("search:%.*s,stop=%s", length, evaluator, s->stop);

    struct str identity = {0};
    mcts_identify(&s->mcts, self->evaluator, &identity);
    rule_check_source(rule, s->stop, fingerprint_of(identity.data).hex, NULL);
    str_puts(&identity, rule->id.hex);
    player->id = fingerprint_of(identity.data);
    str_free(&identity);
}

struct player *mcts_player_open(const struct mcts_player_settings *s, int jobs, struct error *err)
{
    static const struct player_ops ops = {threaded_player_submit, threaded_player_collect,
                                          threaded_player_cancel, emit_facts, close_player};
    struct mcts_player *self = xcalloc(1, sizeof *self);
    *self = (struct mcts_player){{.player.ops = &ops, .answer = answer},
                                 evaluator_open(&s->mcts.evaluator, jobs, err),
                                 xcalloc(jobs, sizeof *self->searches),
                                 jobs};
    bool ok = self->evaluator;
    for (int i = 0; ok && i < jobs; i++) {
        struct worker_search *search = &self->searches[i];
        search->mcts = (struct mcts){&s->mcts, self->evaluator, .worker = i};
        ok = (search->be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, 1, err)) &&
             rule_open(&search->rule, s->stop, search->be, err);
    }
    if (!ok || !threaded_player_start(&self->threaded, jobs, err)) {
        close_player(&self->threaded.player);
        return NULL;
    }
    set_name_and_id(self, s);
    return &self->threaded.player;
}
