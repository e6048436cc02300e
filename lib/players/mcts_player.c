#include "players/mcts_player.h"

#include "base/memory.h"
#include "chess/notation.h"
#include "player/threaded_player.h"
#include "stop/rule.h"

struct desk { /* a worker's own */
    struct mcts mcts;
    struct backend *be;
    struct rule rule;
};

struct searcher {
    struct threaded_player crew;
    struct evaluator *evaluator;
    struct desk *desks;
    int jobs;
};

static void answer(struct threaded_player *crew, int worker, struct request *request)
{
    struct desk *desk = &((struct searcher *)crew)->desks[worker];
    struct mcts *mcts = &desk->mcts;
    struct reply *reply = &request->reply;
    double began = clock_seconds();
    float random_draw = random_draw_of(&request->board);
    int best = 0;
    mcts_begin(mcts, &request->board, request->game);
    for (float continue_score = 1; continue_score > 0 && mcts_expand(mcts, &reply->error);) {
        struct search_state state = search_state_of(&mcts->now, (int)mcts->settings->expansions, random_draw);
        best = snapshot_best(&mcts->now);
        if (!rule_continue_score(&desk->rule, &state, &continue_score, &reply->error) ||
            !threaded_player_is_wanted(crew, worker))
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
    evaluator_emit_facts(((struct searcher *)player)->evaluator, facts);
}

static void close_player(struct player *player)
{
    struct searcher *self = (struct searcher *)player;
    threaded_player_stop(&self->crew);
    for (struct desk *desk = self->desks; desk < self->desks + self->jobs; desk++) {
        mcts_free(&desk->mcts);
        rule_close(&desk->rule);
        backend_close(desk->be);
    }
    evaluator_close(self->evaluator);
    free(self->desks);
    free(self);
}

static void name_player(struct searcher *self, const struct mcts_player_settings *s)
{
    struct player *player = &self->crew.player;
    const struct rule *rule = &self->desks->rule;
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
    struct searcher *self = xcalloc(1, sizeof *self);
    *self = (struct searcher){{.player.ops = &ops, .answer = answer},
                              evaluator_open(&s->mcts.evaluator, jobs, err),
                              xcalloc(jobs, sizeof *self->desks),
                              jobs};
    bool ok = self->evaluator;
    for (int i = 0; ok && i < jobs; i++) {
        struct desk *desk = &self->desks[i];
        desk->mcts = (struct mcts){&s->mcts, self->evaluator, .worker = i};
        ok = (desk->be = backend_open(DEVICE_CPU, GPU_FALLBACK_ALLOWED, 1, err)) &&
             rule_open(&desk->rule, s->stop, desk->be, err);
    }
    if (!ok || !threaded_player_start(&self->crew, jobs, err)) {
        close_player(&self->crew.player);
        return NULL;
    }
    name_player(self, s);
    return &self->crew.player;
}
