#include "players/mcts_player.h"

#include "base/memory.h"
#include "chess/notation.h"
#include "player/threaded_player.h"
#include "stop/rule.h"

struct desk { /* a worker's own */
    struct growth growth;
    struct backend *be;
    struct rule rule;
};

struct searcher {
    struct crew_player crew;
    struct evaluator *evaluator;
    struct desk *desks;
    int jobs;
};

static void answer(struct crew_player *crew, int worker, struct request *request)
{
    struct desk *desk = &((struct searcher *)crew)->desks[worker];
    struct growth *growth = &desk->growth;
    struct reply *reply = &request->reply;
    double began = clock_seconds();
    float lot = lot_of(&request->board);
    int best = 0;
    growth_begin(growth, &request->board, request->game);
    for (float urge = 1; urge > 0 && growth_expand(growth, &reply->error);) {
        struct moment moment = moment_of(&growth->now, (int)growth->settings->expansions, lot);
        best = snapshot_best(&growth->now);
        if (!rule_urge(&desk->rule, &moment, &urge, &reply->error) || !crew_is_wanted(crew, worker))
            break;
        if (request->deadline && clock_seconds() > request->deadline)
            break;
    }
    if (reply->error.failed) {
        reply->status = growth->status == SEARCH_BAD_POSITION ? REPLY_REFUSED : REPLY_FAILED;
        return;
    }
    str_puts(&reply->text, uci_of(growth->tree.nodes[best].move).text);
    reply->expansions = growth->tree.expansions;
    reply->latency_ms = 1000 * (clock_seconds() - began);
}

static void emit_facts(struct player *player, struct str *facts)
{
    evaluator_emit_facts(((struct searcher *)player)->evaluator, facts);
}

static void close_player(struct player *player)
{
    struct searcher *self = (struct searcher *)player;
    crew_stop(&self->crew);
    for (struct desk *desk = self->desks; desk < self->desks + self->jobs; desk++) {
        growth_free(&desk->growth);
        rule_close(&desk->rule);
        backend_close(desk->be);
    }
    evaluator_close(self->evaluator);
    free(self->desks);
    free(self);
}

static void name_player(struct searcher *self, const struct searcher_settings *s)
{
    struct player *player = &self->crew.player;
    const struct rule *rule = &self->desks->rule;
    int length;
    const char *evaluator = choice_word(EVALUATOR_WORDS, s->growth.evaluator.kind, &length);
    player->name = xformat("search:%.*s,stop=%s", length, evaluator, s->stop);

    struct str identity = {0};
    growth_identify(&s->growth, self->evaluator, &identity);
    rule_check_study(rule, s->stop, fingerprint_of(identity.data).hex, NULL);
    str_puts(&identity, rule->id.hex);
    player->id = fingerprint_of(identity.data);
    str_free(&identity);
}

struct player *searcher_open(const struct searcher_settings *s, int jobs, struct error *err)
{
    static const struct player_ops ops = {crew_submit, crew_collect, crew_cancel, emit_facts, close_player};
    struct searcher *self = xcalloc(1, sizeof *self);
    *self = (struct searcher){{.player.ops = &ops, .answer = answer},
                              evaluator_open(&s->growth.evaluator, jobs, err),
                              xcalloc(jobs, sizeof *self->desks),
                              jobs};
    bool ok = self->evaluator;
    for (int i = 0; ok && i < jobs; i++) {
        struct desk *desk = &self->desks[i];
        desk->growth = (struct growth){&s->growth, self->evaluator, .worker = i};
        ok = (desk->be = backend_open(DEVICE_CPU, UNUSABLE_CARD_NOTED, 1, err)) &&
             rule_open(&desk->rule, s->stop, desk->be, err);
    }
    if (!ok || !crew_start(&self->crew, jobs, err)) {
        close_player(&self->crew.player);
        return NULL;
    }
    name_player(self, s);
    return &self->crew.player;
}
