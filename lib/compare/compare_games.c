/* Compares two players' games on the same schedule. Games pair by fixture_id. Games without one pair by
 * opponent and colour, in file order. The two games of an opening (one pair_id) form a cluster. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"
#include "report/games.h"
#include "stats/performance_rating.h"

_Static_assert((int)GAME_METRICS <= (int)MAX_METRICS, "an item has no room for every metric");

/* Returns `prefix` followed by the value as canonical JSON. The caller frees the string. */
static char *with_prefix(const char *prefix, struct json value)
{
    struct str text = {0};
    emit_canonical(&text, NULL, value);
    char *all = xformat("%s%s", prefix, text.data);
    str_free(&text);
    return all;
}

/* Returns `seed` unchanged if the value is null or absent. */
static uint64_t hash_value(uint64_t seed, struct json value)
{
    char *text = with_prefix("", value);
    uint64_t hash = hash_string(seed, text);
    free(text);
    return json_present(value) ? hash : seed;
}

static void fill_item(const struct record *record, const struct game_record *game, struct compared_item *item)
{
    struct json fixture_id = record_get(record, "fixture_id"), opponent = record_get(record, "opponent_id");
    const char *side = game->color == WHITE ? "a game as white against " : "a game as black against ";
    item->may_repeat = !json_present(fixture_id);
    item->key = item->may_repeat ? with_prefix(side, game->opponent) : with_prefix("fixture ", fixture_id);
    item->unique_id = hash_value(0, record_get(record, "game_id"));
    item->cluster = hash_value(0, record_get(record, "pair_id"));
    item->opponent_rating = game->opponent_rating;
    item->cut_off = game->cut_off && !isnan(game->opponent_rating);
    item->setup_hash = hash_value(game->color, json_present(opponent) ? opponent : game->opponent);
    if (!isnan(game->opponent_rating))
        item->setup_hash = hash_bytes(item->setup_hash, &game->opponent_rating, sizeof game->opponent_rating);
    game_metric_sums(record, game, item->sums);
}

static bool read_item(struct record *record, const struct report_settings *settings,
                      struct compared_item *item)
{
    (void)settings;
    struct game_record game = {0};
    bool ok = game_record_read(record, &game);
    if (ok)
        fill_item(record, &game, item);
    game_record_free(&game);
    return ok;
}

/* Converts a difference in score to Elo: the gap between the ratings of the scores middle + score_gap / 2 and
 * middle - score_gap / 2. The result is infinite if either score has no rating. */
static double elo_gap(const struct rated_games *games, size_t count, double middle, double score_gap)
{
    double gap = rating_for_score(games, count, middle + score_gap / 2) -
                 rating_for_score(games, count, middle - score_gap / 2);
    return isnan(gap) ? score_gap * INFINITY : gap;
}

/* Converts the RATING metric from the score in rated games to Elo. Each end of the interval is converted
 * around the midpoint of the two runs' scores. Zero maps to zero, so the rating and that score always get the
 * same verdict. There is no rating if a ply limit cut off any rated game. */
static void rescale(struct difference *results, const struct compared_item *items,
                    const struct compared_item *other_items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (items[i].cut_off || other_items[i].cut_off) {
            results[RATING].difference.value = NAN;
            return;
        }
    struct rated_games *games = xcalloc(count, sizeof *games);
    size_t rated = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(items[i].opponent_rating))
            games[rated++] = (struct rated_games){.opponent = items[i].opponent_rating, .games = 1};
    struct difference *c = &results[RATING];
    double middle = (c->of[0] + c->of[1]) / 2;
    for (int run = 0; run < 2; run++)
        c->of[run] = rating_for_score(games, rated, c->of[run]);
    c->difference = (struct estimate){c->of[1] - c->of[0], elo_gap(games, rated, middle, c->difference.lower),
                                      elo_gap(games, rated, middle, c->difference.upper)};
    free(games);
}

static const char *const must_match[] = {NULL};

const struct compare_kind compare_games = {
    .record_kind = &games_kind,
    .item_noun = "games",
    .cluster_noun = "pairs",
    .must_match = must_match,
    .setup_mismatch = "has a different opponent, rating or colour",
    .metrics = game_metric_defs,
    .metric_count = GAME_METRICS,
    .read = read_item,
    .rescale = rescale,
};
