#include "arena/roster.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

/* The assumed size of a game, until a player has real costs. The token counts are for each request. */
enum { REQUESTS_PER_GAME = 40, PROMPT_TOKENS = 500, REPLY_TOKENS = 20, REASONING_TOKENS = 4000 };
enum { MAX_PROMPT_TOKENS = 2000 };
static const double UNPRICED_GAME_COST = 1; /* dollars */

/* Divides --jobs processes among the engines. Each may still have two, if --jobs allows, because games
 * against the same engine often run at the same time. */
static void divide_engine_jobs(struct roster *roster)
{
    long engines = 0;
    for (int i = 0; i < roster->count; i++)
        engines += runs_engines(roster->entries[i].settings.kind);
    for (struct roster_entry *entry = roster->entries; engines && entry < roster->entries + roster->count;
         entry++)
        if (runs_engines(entry->settings.kind))
            entry->settings.jobs = MIN(entry->settings.jobs, MAX(CEIL_DIV(entry->settings.jobs, engines), 2));
}

bool roster_read(struct roster *roster, const struct player_settings *shared, struct string_list players,
                 struct string_list anchors, struct error *err)
{
    int count = players.count + anchors.count;
    if (!players.count || count < 2 || count > MAX_ENTRANTS)
        return fail(err,
                    "an arena needs a --player and another --player or --anchor, and takes at most %d in all",
                    MAX_ENTRANTS);
    roster->entries = xcalloc(count, sizeof *roster->entries);
    roster->entrants = xcalloc(count, sizeof *roster->entrants);
    for (int i = 0; i < count; i++) {
        struct player_settings *s = &roster->entries[roster->count++].settings;
        bool anchor = i >= players.count;
        *s = *shared;
        if (!player_spec_read(anchor ? anchors.items[i - players.count] : players.items[i], s, err))
            return false;
        if (s->kind == PLAYER_HUMAN)
            return fail(err, "a human cannot play in arena-play; use elo-play --rules arena");
        if (anchor ? s->anchor.rated && !s->scale : s->anchor.rated)
            return fail(err,
                        anchor ? "anchor %d has a rating, so it needs scale=NAME, such as lichess-classical"
                               : "player %d has a rating, so make it an anchor",
                        anchor ? i - players.count + 1 : i + 1);
        roster->entrants[i] =
            (struct entrant){.anchor = anchor,
                             .random = s->kind == PLAYER_RANDOM || s->rung == 100,
                             .uses_reasoning = s->kind == PLAYER_API && api_uses_reasoning(&s->api)};
    }
    divide_engine_jobs(roster);
    return true;
}

static bool add_to_standings(struct entrant *e, struct player *player, struct standings *standings,
                             struct error *err)
{
    const char *fields[PLAYER_FIELDS] = {player->name, player->id.hex, player->selection};
    for (int i = 0; i < PLAYER_FIELDS; i++)
        fields[i] = fields[i] ? fields[i] : "";
    if (e->anchor && !player->anchor.rated)
        return fail(err, "the anchor %s needs rating=N and scale=NAME", player->name);
    player->anchor.rated = e->anchor;
    player->anchor.extrapolated &= e->anchor;
    return (e->player = standings_find_or_add(standings, fields, err)) &&
           (!e->anchor ||
            rated_player_set_anchor(e->player, player->anchor.scale, player->anchor.rating, err));
}

bool roster_open(struct roster *roster, struct standings *standings, bool dry_run, struct error *err)
{
    for (int i = 0; i < roster->count; i++) {
        struct roster_entry *entry = &roster->entries[i];
        entry->settings.api.dry_run = dry_run;
        if (!(entry->player = player_open(&entry->settings, err)) ||
            !add_to_standings(&roster->entrants[i], entry->player, standings, err))
            return false;
        /* If the standings did not grow, an earlier entry is the same player. */
        if (standings->count == i)
            return fail(err, "%s is entered twice; give each entry its own name=", entry->player->name);
    }
    return true;
}

bool roster_check_roles(const struct roster *roster, struct error *err)
{
    for (const struct entrant *e = roster->entrants; e < roster->entrants + roster->count; e++)
        if (e->anchor ? e->player->was_non_anchor : e->player->anchor_rating_count > 0)
            return fail(err,
                        "%s was %s in the journal's games; give it another name=, or start a new journal",
                        e->player->fields[NAME], e->anchor ? "a player" : "an anchor");
    return true;
}

void roster_close(struct roster *roster)
{
    for (int i = 0; i < roster->count; i++) {
        player_close(roster->entries[i].player);
        player_settings_free(&roster->entries[i].settings);
    }
    free(roster->entries);
    free(roster->entrants);
}

bool roster_entry_is_unpriced(const struct roster_entry *entry)
{
    return entry->settings.kind == PLAYER_API && entry->settings.api.prompt_price < 0 &&
           !api_player_is_free(entry->player);
}

/* The expected dollars a game, from the best source available: this run's games, the journal's games, or the
 * token prices. */
static double price_of(const struct roster_entry *entry, const struct rated_player *player)
{
    const struct api_settings *s = &entry->settings.api;
    if (entry->settings.kind != PLAYER_API || api_player_is_free(entry->player))
        return 0;
    if (entry->charged_games)
        return entry->charged / entry->charged_games;
    if (rated_player_games(player) && !isnan(player->total_cost))
        return player->total_cost / (double)rated_player_games(player);
    if (roster_entry_is_unpriced(entry))
        return UNPRICED_GAME_COST;
    long output =
        REPLY_TOKENS + (s->reasoning_tokens ? s->reasoning_tokens : api_uses_reasoning(s) * REASONING_TOKENS);
    return REQUESTS_PER_GAME *
           api_price(s, PROMPT_TOKENS, (double)(s->max_tokens ? MIN(s->max_tokens, output) : output));
}

/* The budget reserves a request's largest possible cost before the request is sent. This estimates that
 * reservation for a game's last request. */
static double margin_of(const struct roster_entry *entry)
{
    const struct api_settings *s = &entry->settings.api;
    bool priced = entry->settings.kind == PLAYER_API && s->prompt_price >= 0;
    return priced ? api_price(s, MAX_PROMPT_TOKENS, (double)s->max_tokens) : 0;
}

void roster_set_prices(struct roster *roster)
{
    for (int i = 0; i < roster->count; i++) {
        roster->entrants[i].price = price_of(&roster->entries[i], roster->entrants[i].player);
        roster->entrants[i].margin = margin_of(&roster->entries[i]);
    }
}
