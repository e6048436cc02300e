#include "arena/standings.h"

#include <math.h>
#include <search.h>
#include <string.h>

#include "base/date.h"
#include "base/hash.h"
#include "base/memory.h"
#include "game/game_writer.h"
#include "report/record_kind.h"

enum { LONGEST_TRAIT = 1000 };

struct side {
    char traits[PLAYER_FIELDS][LONGEST_TRAIT + 1];
    struct anchor anchor;
    double cost;
    struct rated_player *contestant;
};

static const char *identity_of(const struct rated_player *c)
{
    return *c->traits[SELECTION] ? c->traits[FINGERPRINT] : "";
}

int rated_player_order(const struct rated_player *a, const struct rated_player *b)
{
    int order = strcmp(a->traits[NAME], b->traits[NAME]);
    return order ? order : strcmp(identity_of(a), identity_of(b));
}

static int by_name(const void *a, const void *b)
{
    return rated_player_order(a, b);
}

static void learn_traits(struct rated_player *c, const char *const traits[PLAYER_FIELDS])
{
    for (int i = 0; i < PLAYER_FIELDS; i++)
        if (!c->traits[i] || strcmp(traits[i], c->traits[i]) > 0) { /* in any order; a name stays put */
            free(c->traits[i]);
            c->traits[i] = xstrdup(traits[i]);
        }
}

struct rated_player *standings_enter(struct standings *s, const char *const traits[PLAYER_FIELDS],
                                     struct error *err)
{
    struct rated_player sought = {0};
    memcpy(sought.traits, traits, sizeof sought.traits);
    struct rated_player **known = tfind(&sought, &s->by_name, by_name);
    if (!known && s->count == MAX_RATED_PLAYERS) {
        error_set(err, "more than %d players", MAX_RATED_PLAYERS);
        return NULL;
    }
    struct rated_player *c = known ? *known : xcalloc(1, sizeof *c);
    learn_traits(c, traits);
    if (!known) {
        c->index = s->count, c->total_cost = NAN, c->glicko = GLICKO_NEWCOMER;
        s->contestants[s->count++] = find_or_insert(&s->by_name, c, by_name);
    }
    return c;
}

double rated_player_declared(const struct rated_player *c, const char *scale)
{
    for (int i = 0; scale && i < c->declaration_count; i++)
        if (!strcmp(c->declarations[i].scale, scale))
            return c->declarations[i].rating;
    return NAN;
}

bool rated_player_declare(struct rated_player *c, const char *scale, double rating, struct error *err)
{
    enum { MAX_SCALES = 16 };
    scale = *scale ? scale : UNDECLARED_SCALE;
    double before = rated_player_declared(c, scale);
    if (!isnan(before))
        return fabs(before - rating) < 1e-3 ||
               fail(err, "the anchor %s is rated %g here, and %g before", c->traits[NAME], rating, before);
    if (c->declaration_count == MAX_SCALES)
        return fail(err, "%s is rated on more than %d scales", c->traits[NAME], MAX_SCALES);
    c->declarations = xrealloc(c->declarations, c->declaration_count + 1, sizeof *c->declarations);
    c->declarations[c->declaration_count++] = (struct anchor_rating){xstrdup(scale), rating};
    return true;
}

static bool read_text(struct record *record, const char *field, char *text, size_t size)
{
    struct json value = record_get(record, field);
    *text = '\0';
    return !json_present(value) || json_chars(value, text, size) ||
           fail(&record->bad, "%s is not a string of under %zu bytes", field, size);
}

static bool read_traits(struct record *record, const struct game_record *game, struct side *side)
{
    static const char *const fields[2][KIND] = {
        {"white", "opponent_id", "opponent_selection", "opponent_prompt_id", "opponent_context"},
        {"black", "player_id", "selection", "prompt_id", "context"}};
    static const char *const by_color[] = {"kind", "vendor", "release"};
    bool ok = true;
    for (int i = 0; ok && i < PLAYER_FIELDS; i++)
        ok = read_text(record,
                       i < KIND ? fields[i == NAME ? game->color : game->tested][i]
                                : side_field(game->color, by_color[i - KIND]).text,
                       side->traits[i], sizeof side->traits[i]);
    if (ok && *side->traits[RELEASE] && isnan(date_in_years(side->traits[RELEASE])))
        return fail(&record->bad, "%s is not a date such as 2026-08",
                    side_field(game->color, "release").text);
    return ok && (*side->traits[NAME] || fail(&record->bad, "%s is empty", fields[game->color][NAME]));
}

static bool read_side(struct standings *s, struct record *record, enum color color, struct side *side)
{
    char scale[sizeof side->anchor.scale];
    const char *traits[PLAYER_FIELDS];
    if (!game_record_read_side(record, color, &s->sides[color]) ||
        !read_traits(record, &s->sides[color], side) ||
        !read_text(record, side_field(color, "scale").text, scale, sizeof scale) ||
        !field_number(record, side_field(color, "rating").text, &side->anchor.rating) ||
        !field_amount(record, side_field(color, "cost").text, &side->cost))
        return false;
    if (fabs(side->anchor.rating) > MAX_RATING)
        return fail(&record->bad, "%s is not from -%d to %d", side_field(color, "rating").text, MAX_RATING,
                    MAX_RATING);
    anchor_set_scale(&side->anchor, scale);
    for (int i = 0; i < PLAYER_FIELDS; i++)
        traits[i] = side->traits[i];
    return (side->contestant = standings_enter(s, traits, &record->bad));
}

static void count_game(struct rated_player *c, const struct game_record *game, bool forfeited)
{
    ++*(game->points == 1 ? &c->wins : game->points ? &c->draws : &c->losses);
    c->at_ply_limit += game->at_ply_limit, c->cut_off += game->cut_off;
    c->forfeits += forfeited && !game->points;
    for (size_t i = 0; i < game->attempt_count; i++)
        ++*(game->attempts[i].legal ? &c->legal : &c->illegal);
}

bool standings_add(struct standings *s, struct record *record)
{
    struct side sides[2];
    if (!read_side(s, record, WHITE, &sides[WHITE]) || !read_side(s, record, BLACK, &sides[BLACK]))
        return false;
    bool aborted = game_writer_is_aborted(json_root(&record->doc));
    bool rated = !aborted && sides[WHITE].contestant != sides[BLACK].contestant;
    for (const struct side *side = sides; side < sides + 2; side++)
        if (!isnan(side->anchor.rating) &&
            !rated_player_declare(side->contestant, side->anchor.scale, side->anchor.rating, &record->bad))
            return false;
    uint64_t players = hash_mix(sides[WHITE].contestant->index, sides[BLACK].contestant->index);
    if (rated && !game_is_new(&s->sightings, record, players))
        return false;

    for (enum color color = WHITE; color <= BLACK; color++) {
        struct rated_player *c = sides[color].contestant;
        if (!isnan(sides[color].cost))
            c->total_cost = fmax(c->total_cost, 0) + sides[color].cost;
        c->aborted += aborted;
        c->was_player |= isnan(sides[color].anchor.rating);
        if (rated)
            count_game(c, &s->sides[color], json_equals(record_get(record, "termination"), "illegal_move"));
    }
    s->aborted += aborted;
    s->self_pairings += !aborted && !rated;
    if (rated) {
        RESERVE(s->games, s->game_capacity, s->game_count + 1);
        s->games[s->game_count++] = (struct game_result){{sides[WHITE].contestant, sides[BLACK].contestant},
                                                         s->sides[WHITE].points,
                                                         {sides[WHITE].cost, sides[BLACK].cost},
                                                         .cut_off = s->sides[WHITE].cut_off};
    }
    return true;
}

static void free_contestant(void *contestant)
{
    struct rated_player *c = contestant;
    for (int i = 0; i < PLAYER_FIELDS; i++)
        free(c->traits[i]);
    for (int i = 0; i < c->declaration_count; i++)
        free(c->declarations[i].scale);
    free(c->declarations);
    free(c);
}

void standings_free(struct standings *s)
{
    tdestroy(s->by_name, free_contestant);
    tdestroy(s->sightings, free);
    game_record_free(&s->sides[WHITE]);
    game_record_free(&s->sides[BLACK]);
    free(s->games);
}
