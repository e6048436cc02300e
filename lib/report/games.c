/* The kind `games`: records of elo-play, which show how a player does in whole games.
 * Games are added to running sums, with each game as a cluster. A turn is a position in which the player was
 * asked for a move, and has one or more attempts. "Assistance" is the cost of the retries. */
#include "report/games.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "game/game_writer.h"
#include "player/extract.h"
#include "report/move_metrics.h"
#include "report/record_kind.h"
#include "report/replay.h"
#include "stats/estimate.h"
#include "stats/performance_rating.h"

enum { LOSS, DRAW, WIN, OUTCOMES };

/* The results of the games against one opponent, or of the games with one kind of ending. */
struct part {
    double rating; /* the opponent's; NAN if it has none */
    bool extrapolated;
    long outcomes[OUTCOMES];
    long at_ply_limit, cut_off;     /* counted among the draws only */
    struct sum_count expansions[2]; /* MCTS expansions and moves: the player's, then the opponent's */
    char json[]; /* the key, as canonical JSON: an opponent's open object, or an ending's string */
};

/* A sorted set of struct part, in a tsearch tree. */
struct parts {
    void *tree;
    size_t count;
};

const struct metric_def game_metric_defs[GAME_METRICS] = {
    [COMPLETED] = {"game_completion_rate", UNIT_PERCENT, RATE, .direction = HIGHER_IS_BETTER},
    [FIRST_LEGAL] = {"first_attempt_legal_rate", UNIT_PERCENT, RATE, .direction = HIGHER_IS_BETTER},
    [EVENTUALLY_LEGAL] = {"eventual_legal_rate", UNIT_PERCENT, RATE, .direction = HIGHER_IS_BETTER},
    [SELECTED_LEGAL] = {"selected_move_legal_rate", UNIT_PERCENT, RATE, .direction = HIGHER_IS_BETTER},
    [CORRECTED] = {"correction_success_rate", UNIT_PERCENT, RATE, .direction = HIGHER_IS_BETTER},
    [SCORE] = {"score", UNIT_PERCENT, RATE, .direction = HIGHER_IS_BETTER},
    [RATING] = {"rating", UNIT_COUNT, RATE, .direction = HIGHER_IS_BETTER},
    [PLIES] = {"mean_plies", UNIT_AMOUNT, MEAN, .direction = NEITHER_IS_BETTER},
    [ATTEMPTS] = {"attempts_per_move", UNIT_AMOUNT, MEAN, .direction = NEITHER_IS_BETTER},
    [TURN_LATENCY] = {"latency_mean_ms", UNIT_AMOUNT, MEAN, .direction = NEITHER_IS_BETTER,
                      .no_interval = true},
    [COSTS] = {"prompt_tokens", UNIT_COUNT, TOTAL, .direction = NEITHER_IS_BETTER},
    {"output_tokens", UNIT_COUNT, TOTAL, .direction = NEITHER_IS_BETTER},
    {"answer_seconds", UNIT_AMOUNT, TOTAL, .direction = NEITHER_IS_BETTER, .no_interval = true},
    {"assistance_prompt_tokens", UNIT_COUNT, TOTAL, .direction = NEITHER_IS_BETTER},
    {"assistance_output_tokens", UNIT_COUNT, TOTAL, .direction = NEITHER_IS_BETTER},
    {"assistance_seconds", UNIT_AMOUNT, TOTAL, .direction = NEITHER_IS_BETTER, .no_interval = true},
};

struct cost {
    struct cluster_sums prompt_tokens, output_tokens, seconds;
};

struct group {
    void *seen_games;       /* see game_is_new */
    uint64_t schedule_hash; /* a sum of hashes, so that input order does not matter */
    bool constrained;
    long by_color[2][OUTCOMES];
    struct parts opponents, endings;
    struct cluster_sums rates[RATES], forfeits[2]; /* forfeits: the player's, then its opponents' */
    struct cluster_sums plies, attempts, latency_ms;
    struct cost all, assistance;
    long errors[MOVE_ILLEGAL + 1];
};

/* Unrated opponents come first, then the rest from weak to strong. */
static int by_rating_and_name(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    double x = fmax(a->rating, -INFINITY), y = fmax(b->rating, -INFINITY);
    return x != y ? (x > y) - (x < y) : strcmp(a->json, b->json);
}

/* Counts an outcome in the part that `json` names, and creates the part if it is new. */
static struct part *add_to_part(struct parts *parts, const struct str *json, double rating, bool extrapolated,
                                int outcome)
{
    struct part *candidate = xcalloc(1, sizeof *candidate + json->length + 1);
    candidate->rating = rating;
    candidate->extrapolated = extrapolated;
    memcpy(candidate->json, json->data, json->length);
    struct part *part = find_or_insert(&parts->tree, candidate, by_rating_and_name);
    part->outcomes[outcome]++;
    if (part == candidate)
        parts->count++;
    else
        free(candidate);
    return part;
}

/* Adds each side's MCTS expansions and moves, if the record counts expansions. */
static void add_expansions(struct part *part, const struct record *record, const struct game_record *game)
{
    int plies = game->game.length - game->opening_plies;
    for (enum color color = WHITE; color <= BLACK && plies > 0; color++) {
        double total = number_at(json_root(&record->doc), side_field(color, "expansions").text);
        int moves = (plies + (color != game->game.board.turn)) / 2;
        struct sum_count *side_sums = &part->expansions[color != game->color];
        if (total >= 0)
            side_sums->sum += total, side_sums->count += moves;
    }
}

static void add_opponent(struct group *group, const struct record *record, const struct game_record *game,
                         int outcome)
{
    struct str json = {0};
    emit_open(&json, NULL, '{');
    emit_canonical(&json, "opponent", game->opponent);
    emit_canonical(&json, "opponent_id", record_get(record, "opponent_id"));
    emit_double(&json, "rating", game->opponent_rating);
    emit_bool(&json, "extrapolated", game->extrapolated);
    struct part *part =
        add_to_part(&group->opponents, &json, game->opponent_rating, game->extrapolated, outcome);
    part->at_ply_limit += game->at_ply_limit && outcome == DRAW;
    part->cut_off += game->cut_off && outcome == DRAW;
    add_expansions(part, record, game);
    emit_canonical(&json, "fixture_id", record_get(record, "fixture_id"));
    group->schedule_hash += hash_bytes(game->color, json.data, json.length);
    str_free(&json);
}

static void add_ending(struct group *group, struct json termination, int outcome)
{
    if (!json_present(termination))
        return;
    struct str json = {0};
    emit_canonical(&json, NULL, termination);
    add_to_part(&group->endings, &json, NAN, false, outcome);
    str_free(&json);
    bool forfeit = json_equals(termination, "illegal_move");
    cluster_sums_add(&group->rates[COMPLETED], !forfeit);
    cluster_sums_add(&group->forfeits[0], forfeit && outcome == LOSS);
    cluster_sums_add(&group->forfeits[1], forfeit && outcome == WIN);
}

/* With a weight of 0, a known amount is counted as 0, so that its total becomes 0 and not null. */
static void add_cost(struct cost *cost, const struct game_attempt *attempt, double weight)
{
    cluster_sums_add(&cost->prompt_tokens, weight * attempt->prompt_tokens);
    cluster_sums_add(&cost->output_tokens, weight * attempt->output_tokens);
    cluster_sums_add(&cost->seconds, weight * attempt->latency_ms / 1000);
}

/* Adds one turn: the `count` attempts at one ply. */
static void add_turn(struct group *group, const struct game_attempt *attempts, int count)
{
    bool moved = attempts[count - 1].legal;
    double latency_ms = 0;
    for (int i = 0; i < count; i++) {
        latency_ms += attempts[i].latency_ms;
        add_cost(&group->all, &attempts[i], 1);
    }
    cluster_sums_add(&group->latency_ms, latency_ms);
    cluster_sums_add(&group->rates[SELECTED_LEGAL], moved);
    if (group->constrained)
        return;
    cluster_sums_add(&group->attempts, count);
    cluster_sums_add(&group->rates[FIRST_LEGAL], attempts[0].legal);
    cluster_sums_add(&group->rates[EVENTUALLY_LEGAL], moved);
    if (count > 1)
        cluster_sums_add(&group->rates[CORRECTED], moved);
    for (int i = 0; i < count; i++) {
        add_cost(&group->assistance, &attempts[i], i > 0);
        for (int error = MOVE_EMPTY_OUTPUT; !attempts[i].legal && error < LENGTH(group->errors); error++)
            group->errors[error] += json_equals(json_get(attempts[i].json, "error"), move_error_name(error));
    }
}

static void add_game(struct group *group, const struct record *record, const struct game_record *game)
{
    int outcome = (int)(2 * game->points);
    group->constrained = is_constrained(record);
    group->by_color[game->color][outcome]++;
    add_opponent(group, record, game, outcome);
    add_ending(group, record_get(record, "termination"), outcome);
    if (game->has_moves)
        cluster_sums_add(&group->plies, game->game.length);
    for (size_t first = 0, end = 1; end <= game->attempt_count; end++)
        if (end == game->attempt_count || game->attempts[end].first) {
            add_turn(group, game->attempts + first, end - first);
            first = end;
        }
    for (int rate = 0; rate < RATES; rate++)
        cluster_sums_end_cluster(&group->rates[rate]);
}

static bool add(void *group, struct record *record, const struct report_settings *settings)
{
    struct game_record game = {0};
    bool ok = game_record_read(record, &game) && game_is_new(&((struct group *)group)->seen_games, record, 0);
    if (ok)
        add_game(group, record, &game);
    if (ok && settings->replays)
        replays_add(settings->replays, record, &game);
    game_record_free(&game);
    return ok;
}

static long games_in(const long *outcomes)
{
    return outcomes[WIN] + outcomes[DRAW] + outcomes[LOSS];
}

static double points_in(const long *outcomes)
{
    return (double)outcomes[WIN] + (double)outcomes[DRAW] / 2;
}

/* Emits the counts and the score, then opens `intervals` and emits the score's interval. The caller closes
 * `intervals`. */
static void emit_results(const long *outcomes, struct str *out)
{
    double games = (double)games_in(outcomes);
    emit_long(out, "games", games_in(outcomes));
    emit_long(out, "wins", outcomes[WIN]);
    emit_long(out, "draws", outcomes[DRAW]);
    emit_long(out, "losses", outcomes[LOSS]);
    emit_double(out, "points", points_in(outcomes));
    emit_double(out, "score", points_in(outcomes) / games);
    emit_open(out, "intervals", '{');
    emit_interval(out, "score", wilson(points_in(outcomes) / games, games));
}

/* Emits the results into an open object, and closes that object. */
static void finish_part(const long *outcomes, struct str *out)
{
    emit_results(outcomes, out);
    emit_close(out, '}');
    emit_close(out, '}');
}

static void collect(const void *node, VISIT visit, void *cursor)
{
    const struct part ***next = cursor;
    if (visit == postorder || visit == leaf)
        *(*next)++ = *(const struct part *const *)node;
}

/* Returns the parts as a sorted, NULL-terminated array, which the caller frees. */
static const struct part **sorted_parts(const struct parts *parts)
{
    const struct part **list = xcalloc(parts->count + 1, sizeof *list), **next = list;
    twalk_r(parts->tree, collect, &next);
    return list;
}

/* Emits the performance rating against the rated opponents. Games cut off by a low ply limit are left out,
 * with the half point that each scored as a draw. */
static void emit_rating(const struct part **list, size_t size, struct str *out)
{
    struct rated_games *rated = xcalloc(size, sizeof *rated);
    size_t count = 0;
    long games = 0, finished = 0, all = 0;
    for (const struct part *p; (p = *list); list++)
        if (!isnan(p->rating)) {
            long counted = games_in(p->outcomes) - p->cut_off;
            rated[count++] = (struct rated_games){
                p->rating, (double)counted, points_in(p->outcomes) - (double)p->cut_off / 2, p->extrapolated};
            games += counted, all += games_in(p->outcomes),
                finished += games_in(p->outcomes) - p->at_ply_limit;
        }
    if (!are_rateable(all, all - finished, all - games))
        games = finished = 0;
    rating_emit(out, "rating", performance_rating(rated, games ? count : 0));
    emit_long(out, "rated_games", games);
    emit_long(out, "adjudicated_games", games - finished);
    emit_long(out, "unrated_games", all - games);
    free(rated);
}

static void emit_opponents(const struct parts *opponents, struct str *out)
{
    const struct part **list = sorted_parts(opponents);
    emit_rating(list, opponents->count, out);
    emit_open(out, "by_opponent", '[');
    for (const struct part **part = list; *part; part++) {
        emit_raw(out, NULL, (*part)->json);
        const struct sum_count *expansions = (*part)->expansions;
        for (int side = 0; side < 2; side++)
            if (expansions[side].count)
                emit_double(out, side ? "opponent_expansions_per_move" : "expansions_per_move",
                            expansions[side].sum / expansions[side].count);
        finish_part((*part)->outcomes, out);
    }
    emit_close(out, ']');
    free(list);
}

/* Emits a sum, as an integer if it is one, or null if no record had the amount. */
static void emit_total(struct str *out, const char *key, const struct cluster_sums *sums)
{
    if (sums->count > 0 && sums->sum == floor(sums->sum) && sums->sum < 0x1p53)
        emit_long(out, key, (long)sums->sum);
    else
        emit_double(out, key, sums->count > 0 ? sums->sum : NAN);
}

static void emit_endings(const struct group *group, struct str *out)
{
    const struct part **list = sorted_parts(&group->endings);
    emit_open(out, "endings", '{');
    for (const struct part **part = list; *part; part++) {
        emit_raw(out, NULL, (*part)->json);
        str_printf(out, ":%ld", games_in((*part)->outcomes));
    }
    emit_close(out, '}');
    free(list);
    emit_total(out, "forfeits", &group->forfeits[0]);
    emit_total(out, "opponent_forfeits", &group->forfeits[1]);
    emit_double(out, "mean_plies", cluster_sums_average(&group->plies));
}

static void emit_turns(const struct group *group, struct str *out)
{
    double turns = group->rates[SELECTED_LEGAL].count;
    bool generated = group->attempts.count > 0;
    emit_double(out, "turns", turns > 0 ? turns : NAN);
    emit_double(out, "retried_turns", generated ? group->rates[CORRECTED].count : NAN);
    emit_double(out, "attempts_per_move", cluster_sums_average(&group->attempts));
    emit_double(out, "latency_mean_ms", cluster_sums_average(&group->latency_ms));
    emit_total(out, "prompt_tokens", &group->all.prompt_tokens);
    emit_total(out, "output_tokens", &group->all.output_tokens);
    emit_total(out, "answer_seconds", &group->all.seconds);
    emit_total(out, "assistance_prompt_tokens", &group->assistance.prompt_tokens);
    emit_total(out, "assistance_output_tokens", &group->assistance.output_tokens);
    emit_total(out, "assistance_seconds", &group->assistance.seconds);
    if (!generated) {
        emit_null(out, "errors");
        return;
    }
    emit_open(out, "errors", '{');
    for (int i = MOVE_EMPTY_OUTPUT; i < LENGTH(group->errors); i++)
        emit_long(out, move_error_name(i), group->errors[i]);
    emit_close(out, '}');
}

static void emit(void *state, struct str *out)
{
    const struct group *group = state;
    char schedule_id[16];
    snprintf(schedule_id, sizeof schedule_id, "%012" PRIx64, group->schedule_hash >> 16);
    emit_string(out, "schedule_id", schedule_id);
    emit_bool(out, "constrained", group->constrained);

    long outcomes[OUTCOMES];
    for (int i = 0; i < OUTCOMES; i++)
        outcomes[i] = group->by_color[WHITE][i] + group->by_color[BLACK][i];
    emit_results(outcomes, out);
    for (int rate = 0; rate < RATES; rate++)
        emit_interval(out, game_metric_defs[rate].name, cluster_sums_rate(&group->rates[rate]));
    emit_close(out, '}');
    emit_opponents(&group->opponents, out);
    emit_open(out, "by_color", '{');
    for (int color = WHITE; color <= BLACK; color++) {
        emit_open(out, color == WHITE ? "white" : "black", '{');
        finish_part(group->by_color[color], out);
    }
    emit_close(out, '}');

    emit_endings(group, out);
    for (int rate = 0; rate < RATES; rate++)
        emit_double(out, game_metric_defs[rate].name, cluster_sums_average(&group->rates[rate]));
    emit_turns(group, out);
}

static void release(void *state)
{
    struct group *group = state;
    tdestroy(group->seen_games, free);
    tdestroy(group->opponents.tree, free);
    tdestroy(group->endings.tree, free);
}

static struct sum_count sum_count_of(const struct cluster_sums *sums)
{
    return (struct sum_count){sums->sum, sums->count};
}

/* Builds a group of this one game, so that compare counts exactly as report does. */
void game_metric_sums(const struct record *record, const struct game_record *game, struct sum_count *sums)
{
    struct group single = {0};
    add_game(&single, record, game);
    for (int rate = 0; rate < RATES; rate++)
        sums[rate] = sum_count_of(&single.rates[rate]);
    sums[SCORE] = (struct sum_count){game->points, 1};
    sums[RATING] = isnan(game->opponent_rating) ? (struct sum_count){0} : sums[SCORE];
    sums[PLIES] = sum_count_of(&single.plies);
    sums[ATTEMPTS] = sum_count_of(&single.attempts);
    sums[TURN_LATENCY] = sum_count_of(&single.latency_ms);
    struct sum_count *next = sums + COSTS;
    for (int assistance = 0; assistance < 2; assistance++) {
        const struct cost *cost = assistance ? &single.assistance : &single.all;
        *next++ = sum_count_of(&cost->prompt_tokens);
        *next++ = sum_count_of(&cost->output_tokens);
        *next++ = sum_count_of(&cost->seconds);
    }
    release(&single);
}

static const char *const identity[] = {"player",  "player_id", "prompt_id", "selection",
                                       "context", "max_plies", NULL};

const struct record_kind games_kind = {
    .name = "games",
    .identity = identity,
    .accepts = is_game_record,
    .size = sizeof(struct group),
    .add = add,
    .emit = emit,
    .release = release,
    .show = show_games,
};
