#include "arena/roster.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

/* A game, for want of a measure. */
enum { REQUESTS = 40, PROMPT_TOKENS = 500, PLAIN_TOKENS = 20, REASONING_TOKENS = 4000 };
enum { LONGEST_PROMPT = 2000 };
static const double UNPRICED_GAME = 1; /* dollars */

/* The engines share --jobs processes, but each may have two, since games against one engine often run
 * together. */
static void share_engines(struct roster *f)
{
    long engines = 0;
    for (int i = 0; i < f->count; i++)
        engines += runs_engines(f->seats[i].settings.kind);
    for (struct roster_entry *seat = f->seats; engines && seat < f->seats + f->count; seat++)
        if (runs_engines(seat->settings.kind))
            seat->settings.jobs = MIN(seat->settings.jobs, MAX(CEIL_DIV(seat->settings.jobs, engines), 2));
}

bool roster_read(struct roster *f, const struct player_settings *shared, struct string_list players,
                 struct string_list anchors, struct error *err)
{
    int count = players.count + anchors.count;
    if (!players.count || count < 2 || count > MAX_ENTRANTS)
        return fail(err, "an arena needs a --player and another, or an --anchor; at most %d in all",
                    MAX_ENTRANTS);
    f->seats = xcalloc(count, sizeof *f->seats);
    f->entrants = xcalloc(count, sizeof *f->entrants);
    for (int i = 0; i < count; i++) {
        struct player_settings *s = &f->seats[f->count++].settings;
        bool anchor = i >= players.count;
        *s = *shared;
        if (!player_spec_read(anchor ? anchors.items[i - players.count] : players.items[i], s, err))
            return false;
        if (s->kind == PLAYER_HUMAN)
            return fail(err, "a person plays through elo-play --rules arena");
        if (anchor ? s->anchor.rated && !s->scale : s->anchor.rated)
            return fail(err,
                        anchor ? "anchor %d has a rating, so it needs scale=NAME, such as lichess-classical"
                               : "player %d has a rating, so make it an anchor",
                        anchor ? i - players.count + 1 : i + 1);
        f->entrants[i] =
            (struct entrant){.anchor = anchor,
                             .random = s->kind == PLAYER_RANDOM || s->rung == 100,
                             .reasons = s->kind == PLAYER_API && api_uses_reasoning(&s->service)};
    }
    share_engines(f);
    return true;
}

static bool enter(struct entrant *e, struct player *player, struct standings *standings, struct error *err)
{
    const char *traits[PLAYER_FIELDS] = {player->name, player->id.hex, player->selection};
    for (int i = 0; i < PLAYER_FIELDS; i++)
        traits[i] = traits[i] ? traits[i] : "";
    if (e->anchor && !player->anchor.rated)
        return fail(err, "the anchor %s needs rating=N and scale=NAME", player->name);
    player->anchor.rated = e->anchor;
    player->anchor.extrapolated &= e->anchor;
    return (e->contestant = standings_enter(standings, traits, err)) &&
           (!e->anchor ||
            rated_player_declare(e->contestant, player->anchor.scale, player->anchor.rating, err));
}

bool roster_open(struct roster *f, struct standings *standings, bool dry_run, struct error *err)
{
    for (int i = 0; i < f->count; i++) {
        struct roster_entry *seat = &f->seats[i];
        seat->settings.service.dry_run = dry_run;
        if (!(seat->player = player_open(&seat->settings, err)) ||
            !enter(&f->entrants[i], seat->player, standings, err))
            return false;
        if (standings->count == i)
            return fail(err, "%s is entered twice; tell them apart with name=", seat->player->name);
    }
    return true;
}

bool roster_check_roles(const struct roster *f, struct error *err)
{
    for (const struct entrant *e = f->entrants; e < f->entrants + f->count; e++)
        if (e->anchor ? e->contestant->was_player : e->contestant->declaration_count > 0)
            return fail(err,
                        "%s was %s in the journal's games; give it another name=, or begin another journal",
                        e->contestant->traits[NAME], e->anchor ? "a player" : "an anchor");
    return true;
}

void roster_close(struct roster *f)
{
    for (int i = 0; i < f->count; i++) {
        player_close(f->seats[i].player);
        player_settings_free(&f->seats[i].settings);
    }
    free(f->seats);
    free(f->entrants);
}

bool roster_entry_is_unpriced(const struct roster_entry *seat)
{
    return seat->settings.kind == PLAYER_API && seat->settings.service.prompt_price < 0 &&
           !api_player_is_free(seat->player);
}

static double price_of(const struct roster_entry *seat, const struct rated_player *c)
{
    const struct api_settings *s = &seat->settings.service;
    if (seat->settings.kind != PLAYER_API || api_player_is_free(seat->player))
        return 0;
    if (seat->charged_games)
        return seat->charged / seat->charged_games;
    if (rated_player_games(c) && !isnan(c->total_cost))
        return c->total_cost / (double)rated_player_games(c);
    if (roster_entry_is_unpriced(seat))
        return UNPRICED_GAME;
    long output =
        PLAIN_TOKENS + (s->reasoning_tokens ? s->reasoning_tokens : api_uses_reasoning(s) * REASONING_TOKENS);
    return REQUESTS *
           api_price(s, PROMPT_TOKENS, (double)(s->max_tokens ? MIN(s->max_tokens, output) : output));
}

/* What the purse must still hold for a game's last request. */
static double margin_of(const struct roster_entry *seat)
{
    const struct api_settings *s = &seat->settings.service;
    bool priced = seat->settings.kind == PLAYER_API && s->prompt_price >= 0;
    return priced ? api_price(s, LONGEST_PROMPT, (double)s->max_tokens) : 0;
}

void roster_set_prices(struct roster *f)
{
    for (int i = 0; i < f->count; i++) {
        f->entrants[i].price = price_of(&f->seats[i], f->entrants[i].contestant);
        f->entrants[i].margin = margin_of(&f->seats[i]);
    }
}
