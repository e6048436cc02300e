#include "arena/standings.h"

#include <math.h>
#include <search.h>
#include <string.h>

#include "base/date.h"
#include "base/hash.h"
#include "base/memory.h"
#include "game/game_writer.h"
#include "report/record_fields.h"

enum { MAX_FIELD_BYTES = 1000 };

/* What one record says about one of its two players. */
struct side {
    char fields[PLAYER_FIELDS][MAX_FIELD_BYTES + 1];
    struct anchor anchor;
    double cost;
    struct rated_player *player;
};

/* Only a model's fingerprint is part of its identity, so any other player gives "". */
static const char *model_fingerprint(const struct rated_player *player)
{
    return *player->fields[SELECTION] ? player->fields[FINGERPRINT] : "";
}

int rated_player_order(const struct rated_player *a, const struct rated_player *b)
{
    int order = strcmp(a->fields[NAME], b->fields[NAME]);
    return order ? order : strcmp(model_fingerprint(a), model_fingerprint(b));
}

static int by_name(const void *a, const void *b)
{
    return rated_player_order(a, b);
}

/* If records disagree on a field, the value that sorts last is kept, so the order of the records does not
 * matter. The name never changes, since the player was found by it. */
static void merge_fields(struct rated_player *player, const char *const fields[PLAYER_FIELDS])
{
    for (int i = 0; i < PLAYER_FIELDS; i++)
        if (!player->fields[i] || strcmp(fields[i], player->fields[i]) > 0) {
            free(player->fields[i]);
            player->fields[i] = xstrdup(fields[i]);
        }
}

struct rated_player *standings_find_or_add(struct standings *s, const char *const fields[PLAYER_FIELDS],
                                           struct error *err)
{
    struct rated_player key = {0};
    memcpy(key.fields, fields, sizeof key.fields);
    struct rated_player **known = tfind(&key, &s->by_name, by_name);
    if (!known && s->count == MAX_RATED_PLAYERS) {
        error_set(err, "more than %d players", MAX_RATED_PLAYERS);
        return NULL;
    }
    struct rated_player *player = known ? *known : xcalloc(1, sizeof *player);
    merge_fields(player, fields);
    if (!known) {
        player->index = s->count, player->total_cost = NAN, player->glicko = GLICKO_NEWCOMER;
        s->players[s->count++] = find_or_insert(&s->by_name, player, by_name);
    }
    return player;
}

double rated_player_anchor_rating(const struct rated_player *player, const char *scale)
{
    for (int i = 0; scale && i < player->anchor_rating_count; i++)
        if (!strcmp(player->anchor_ratings[i].scale, scale))
            return player->anchor_ratings[i].rating;
    return NAN;
}

bool rated_player_set_anchor(struct rated_player *player, const char *scale, double rating, struct error *err)
{
    enum { MAX_SCALES = 16 };
    scale = *scale ? scale : UNDECLARED_SCALE;
    double before = rated_player_anchor_rating(player, scale);
    if (!isnan(before))
        return fabs(before - rating) < 1e-3 || fail(err, "the anchor %s is rated %g here, and %g earlier",
                                                    player->fields[NAME], rating, before);
    if (player->anchor_rating_count == MAX_SCALES)
        return fail(err, "%s is rated on more than %d scales", player->fields[NAME], MAX_SCALES);
    player->anchor_ratings =
        xrealloc(player->anchor_ratings, player->anchor_rating_count + 1, sizeof *player->anchor_ratings);
    player->anchor_ratings[player->anchor_rating_count++] = (struct anchor_rating){xstrdup(scale), rating};
    return true;
}

static bool read_text(struct record *record, const char *field, char *text, size_t size)
{
    struct json value = record_get(record, field);
    *text = '\0';
    return !json_present(value) || json_chars(value, text, size) ||
           fail(&record->bad, "%s is not a string of under %zu bytes", field, size);
}

static bool read_player_fields(struct record *record, const struct game_record *game, struct side *side)
{
    /* A record's keys for the fields before KIND. The name's key depends on the colour, and the other keys on
     * whether this side is the record's `player` or its `opponent`. */
    static const char *const keys[2][KIND] = {
        {"white", "opponent_id", "opponent_selection", "opponent_prompt_id", "opponent_context"},
        {"black", "player_id", "selection", "prompt_id", "context"}};
    static const char *const by_color[] = {"kind", "vendor", "release"};
    bool ok = true;
    for (int i = 0; ok && i < PLAYER_FIELDS; i++)
        ok = read_text(record,
                       i < KIND ? keys[i == NAME ? game->color : game->tested][i]
                                : side_field(game->color, by_color[i - KIND]).text,
                       side->fields[i], sizeof side->fields[i]);
    if (ok && *side->fields[RELEASE] && isnan(date_in_years(side->fields[RELEASE])))
        return fail(&record->bad, "%s is not a date such as 2026-08",
                    side_field(game->color, "release").text);
    return ok && (*side->fields[NAME] || fail(&record->bad, "%s is empty", keys[game->color][NAME]));
}

static bool read_side(struct standings *s, struct record *record, enum color color, struct side *side)
{
    char scale[sizeof side->anchor.scale];
    const char *fields[PLAYER_FIELDS];
    if (!game_record_read_side(record, color, &s->sides[color]) ||
        !read_player_fields(record, &s->sides[color], side) ||
        !read_text(record, side_field(color, "scale").text, scale, sizeof scale) ||
        !field_number(record, side_field(color, "rating").text, &side->anchor.rating) ||
        !field_nonnegative(record, side_field(color, "cost").text, &side->cost))
        return false;
    if (fabs(side->anchor.rating) > MAX_RATING)
        return fail(&record->bad, "%s is not from -%d to %d", side_field(color, "rating").text, MAX_RATING,
                    MAX_RATING);
    anchor_set_scale(&side->anchor, scale);
    for (int i = 0; i < PLAYER_FIELDS; i++)
        fields[i] = side->fields[i];
    return (side->player = standings_find_or_add(s, fields, &record->bad));
}

static void count_game(struct rated_player *player, const struct game_record *game, bool forfeited)
{
    ++*(game->points == 1 ? &player->wins : game->points ? &player->draws : &player->losses);
    player->at_ply_limit += game->at_ply_limit, player->cut_off += game->cut_off;
    player->forfeits += forfeited && !game->points;
    for (size_t i = 0; i < game->attempt_count; i++)
        ++*(game->attempts[i].legal ? &player->legal : &player->illegal);
}

bool standings_add(struct standings *s, struct record *record)
{
    struct side sides[2];
    if (!read_side(s, record, WHITE, &sides[WHITE]) || !read_side(s, record, BLACK, &sides[BLACK]))
        return false;
    /* Every check comes before any counting, so that a bad record adds to no count. */
    bool aborted = game_writer_is_aborted(json_root(&record->doc));
    bool rated = !aborted && sides[WHITE].player != sides[BLACK].player;
    for (const struct side *side = sides; side < sides + 2; side++)
        if (!isnan(side->anchor.rating) &&
            !rated_player_set_anchor(side->player, side->anchor.scale, side->anchor.rating, &record->bad))
            return false;
    uint64_t players = hash_mix(sides[WHITE].player->index, sides[BLACK].player->index);
    if (rated && !game_is_new(&s->seen_games, record, players))
        return false;

    for (enum color color = WHITE; color <= BLACK; color++) {
        struct rated_player *player = sides[color].player;
        if (!isnan(sides[color].cost))
            player->total_cost = fmax(player->total_cost, 0) + sides[color].cost;
        player->aborted += aborted;
        player->was_non_anchor |= isnan(sides[color].anchor.rating);
        if (rated)
            count_game(player, &s->sides[color],
                       json_equals(record_get(record, "termination"), "illegal_move"));
    }
    s->aborted += aborted;
    s->self_games += !aborted && !rated;
    if (rated) {
        RESERVE(s->games, s->game_capacity, s->game_count + 1);
        s->games[s->game_count++] = (struct game_result){{sides[WHITE].player, sides[BLACK].player},
                                                         s->sides[WHITE].points,
                                                         {sides[WHITE].cost, sides[BLACK].cost},
                                                         .cut_off = s->sides[WHITE].cut_off};
    }
    return true;
}

static void free_player(void *node)
{
    struct rated_player *player = node;
    for (int i = 0; i < PLAYER_FIELDS; i++)
        free(player->fields[i]);
    for (int i = 0; i < player->anchor_rating_count; i++)
        free(player->anchor_ratings[i].scale);
    free(player->anchor_ratings);
    free(player);
}

void standings_free(struct standings *s)
{
    tdestroy(s->by_name, free_player);
    tdestroy(s->seen_games, free);
    game_record_free(&s->sides[WHITE]);
    game_record_free(&s->sides[BLACK]);
    free(s->games);
}
