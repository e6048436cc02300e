/* The first half of play/gauntlet.h: turns elo-play's options into the settings of each player. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "play/gauntlet.h"
#include "players/rung.h"

enum { DEFAULT_GAMES = 20, DEFAULT_PLIES = 240, MAX_SCHEDULE_SHARDS = 1000000000 };

static bool add_opponent(struct gauntlet_settings *s, const struct player_settings *shared, const char *spec,
                         struct error *err)
{
    const struct player_settings *p = &s->player;
    struct player_settings *added = &s->opponents[s->opponent_count++];
    *added = *shared;
    if (!player_spec_read(spec, added, err))
        return false;
    s->human |= added->kind == PLAYER_HUMAN;
    bool misplaced = !is_model(p->kind) && is_model(added->kind) &&
                     (p->model.selection >= 0 || p->model.context != CONTEXT_FEN || p->model.prompt);
    return !misplaced || fail(err, "--selection, --context and --prompt are the player's, which is no model; "
                                   "an opponent takes selection= and context= in its spec");
}

static bool read_shard(struct gauntlet_settings *s, struct error *err)
{
    char *end;
    s->shard = strtol(s->shard_spec ? s->shard_spec : "1/1", &end, 10);
    s->shards = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || s->shard < 1 || s->shard > s->shards || s->shards > MAX_SCHEDULE_SHARDS)
        return fail(err, "--shard takes K/N, with K from 1 to N and N at most %d, not '%s'",
                    MAX_SCHEDULE_SHARDS, s->shard_spec);
    return s->shards == 1 || s->ladder != LADDER_AUTO ||
           fail(err, "--ladder auto picks its rungs by results, so it has no schedule to shard; "
                     "name the rungs, or give --ladder all");
}

/* Fills in the defaults of the rules, and returns the settings that the opponents share with the player. */
static struct player_settings apply_rules(struct gauntlet_settings *s)
{
    struct model_settings *model = &s->player.model;
    if (s->rules == RULES_ARENA)
        arena_rules(model, &s->max_plies);
    s->max_plies = s->max_plies ? s->max_plies : DEFAULT_PLIES;
    struct player_settings shared = player_settings_shared(&s->player);
    model->arena_by_default &= model->context < 0;
    model->context = MAX(model->context, CONTEXT_FEN);
    return shared;
}

/* Opponents get their games in turn, so they divide --jobs engine processes among them. Rungs divide another
 * --jobs, because they move so fast that they would only take processes from an engine that needs them. */
static void share_engines(struct gauntlet_settings *s)
{
    long counts[2] = {0};
    for (int i = 0; i < s->opponent_count; i++)
        counts[s->opponents[i].kind == PLAYER_RUNG] += runs_engines(s->opponents[i].kind);
    for (struct player_settings *o = s->opponents; o < s->opponents + s->opponent_count; o++)
        if (runs_engines(o->kind))
            o->jobs = CEIL_DIV(o->jobs, MAX(counts[o->kind == PLAYER_RUNG], 1));
}

bool gauntlet_read_specs(struct gauntlet_settings *s, struct error *err)
{
    const int *percents = ladder_rungs, rungs = s->ladder == LADDER_NONE ? 0 : LADDER_RUNGS;
    const struct player_settings shared = apply_rules(s);
    if (!read_shard(s, err) || !player_choose(s->player_spec, &s->player, err))
        return false;
    s->player.budget->max_dollars /= (double)s->shards; /* so that all shards together keep to --budget */
    if (!s->opponent_specs.count && !rungs)
        return fail(err, "against whom? Give --opponent or --ladder");
    s->human = s->player.kind == PLAYER_HUMAN;
    s->opponents = xcalloc(s->opponent_specs.count + rungs, sizeof *s->opponents);
    for (int i = 0; i < s->opponent_specs.count; i++)
        if (!add_opponent(s, &shared, s->opponent_specs.items[i], err))
            return false;
    for (int i = 0; i < rungs; i++) {
        for (int j = 0; j < s->opponent_specs.count; j++)
            if (s->opponents[j].rung == percents[i])
                return fail(err, "rung:%d is on the ladder; give it or --ladder", percents[i]);
        char spec[32];
        snprintf(spec, sizeof spec, "rung:%d", percents[i]);
        add_opponent(s, &shared, spec, err);
    }
    share_engines(s);
    s->games = s->games ? s->games : s->human ? 1 : DEFAULT_GAMES;
    s->player.model.scores = s->human;
    for (int i = 0; i < s->opponent_count; i++)
        s->opponents[i].model.scores = s->human;
    return !s->human || !s->openings || strcmp(s->openings, "-") != 0 ||
           fail(err, "a human's moves come from stdin, so the openings cannot");
}

void gauntlet_settings_free(struct gauntlet_settings *s)
{
    for (int i = 0; i < s->opponent_count; i++)
        player_settings_free(&s->opponents[i]);
    player_settings_free(&s->player);
    free(s->opponents);
}
