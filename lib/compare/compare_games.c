/* Two players' games on the same schedule. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "compare/compare_kind.h"
#include "report/games.h"
#include "stats/performance_rating.h"

_Static_assert((int)GAME_METRICS <= (int)MAX_METRICS, "a sample has no room for every metric");

/* The value as JSON, after some words. The caller frees it. */
static char *spelled(const char *words, struct json value)
{
    struct str text = {0};
    emit_respelled(&text, NULL, value);
    char *all = xformat("%s%s", words, text.data);
    str_free(&text);
    return all;
}

static uint64_t hash_value(uint64_t seed, struct json value)
{
    char *text = spelled("", value);
    uint64_t hash = hash_string(seed, text);
    free(text);
    return json_present(value) ? hash : seed;
}

static void fill_sample(const struct record *record, const struct game_record *game,
                        struct compared_item *sample)
{
    struct json scheduled = record_get(record, "fixture_id"), opponent = record_get(record, "opponent_id");
    const char *side = game->color == WHITE ? "a game as white against " : "a game as black against ";
    sample->may_repeat = !json_present(scheduled);
    sample->key = sample->may_repeat ? spelled(side, game->opponent) : spelled("fixture ", scheduled);
    sample->name = hash_value(0, record_get(record, "game_id"));
    sample->cluster = hash_value(0, record_get(record, "pair_id"));
    sample->opponent_rating = game->opponent_rating;
    sample->cut_off = game->cut_off && !isnan(game->opponent_rating);
    sample->setting = hash_value(game->color, json_present(opponent) ? opponent : game->opponent);
    if (!isnan(game->opponent_rating))
        sample->setting = hash_bytes(sample->setting, &game->opponent_rating, sizeof game->opponent_rating);
    game_shares(record, game, sample->shares);
}

static bool read_sample(struct record *record, const struct report_settings *settings,
                        struct compared_item *sample)
{
    (void)settings;
    struct game_record game = {0};
    bool ok = game_record_read(record, &game);
    if (ok)
        fill_sample(record, &game, sample);
    game_record_free(&game);
    return ok;
}

/* The gap between the ratings of two scores that lie `apart` about `middle`. */
static double elo_apart(const struct rated_games *games, size_t count, double middle, double apart)
{
    double gap = rating_at(games, count, middle + apart / 2) - rating_at(games, count, middle - apart / 2);
    return isnan(gap) ? apart * INFINITY : gap;
}

/* From the score in rated games to Elo. Zero stays zero, so the two have one verdict. */
static void rescale(struct difference *contrasts, const struct compared_item *samples,
                    const struct compared_item *others, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (samples[i].cut_off || others[i].cut_off) {
            contrasts[RATING].difference.value = NAN;
            return;
        }
    struct rated_games *games = xcalloc(count, sizeof *games);
    size_t rated = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(samples[i].opponent_rating))
            games[rated++] = (struct rated_games){.opponent = samples[i].opponent_rating, .games = 1};
    struct difference *c = &contrasts[RATING];
    double middle = (c->of[0] + c->of[1]) / 2;
    for (int run = 0; run < 2; run++)
        c->of[run] = rating_at(games, rated, c->of[run]);
    c->difference =
        (struct estimate){c->of[1] - c->of[0], elo_apart(games, rated, middle, c->difference.lower),
                          elo_apart(games, rated, middle, c->difference.upper)};
    free(games);
}

static const char *const fixed[] = {NULL};

const struct compare_kind compare_games = {
    .kind = &games_kind,
    .things = "games",
    .clusters = "pairs",
    .fixed = fixed,
    .other_setting = "has another opponent, rating or colour",
    .measures = game_metric_defs,
    .measure_count = GAME_METRICS,
    .read = read_sample,
    .rescale = rescale,
};
