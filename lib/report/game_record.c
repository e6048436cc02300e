#include "report/game_record.h"

#include <math.h>
#include <search.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/version_check.h"
#include "chess/position.h"
#include "game/game_writer.h"
#include "report/record_fields.h"

/* A position record often carries its game's result and players too, so those fields alone do not make a
 * game. */
bool is_game_record(const struct record *record)
{
    return record_get(record, "game_version").doc ||
           (record_get(record, "result").doc && record_get(record, "white").doc &&
            !record_get(record, "move").doc && !record_get(record, "legal").doc &&
            (record_get(record, "player").doc || !record_get(record, "fen").doc));
}

static bool check_version(struct record *record)
{
    struct json value = record_get(record, "game_version");
    long version = 1;
    if (json_present(value) && !json_long(value, &version))
        return fail(&record->bad, "game_version is not a whole number");
    return version_check("game_version", version, GAME_VERSION, &record->bad);
}

static bool check_strings(struct record *record)
{
    static const char *const fields[] = {"white",    "black",       "player",
                                         "opponent", "opponent_id", "termination"};
    enum { REQUIRED = 2 };
    for (int i = 0; i < LENGTH(fields); i++) {
        struct json value = record_get(record, fields[i]);
        if (json_type(value) != JSON_STRING && (i < REQUIRED || json_present(value)))
            return fail(&record->bad, json_present(value) ? "%s is not a string" : "a game needs %s",
                        fields[i]);
    }
    return true;
}

/* Returns the index of a field's value in `words`, which are separated by "|", or -1. */
static int read_word(const struct record *record, const char *field, const char *words)
{
    char word[16];
    return json_chars(record_get(record, field), word, sizeof word) ? choice_index(words, word) : -1;
}

/* Finds the tested player's colour by matching `player` against `white` and `black`. The field `color` is
 * needed only if both names match or neither does. */
static bool read_color(struct record *record, enum color *color)
{
    struct str name = {0};
    str_clear(&name);
    json_string(record_get(record, "player"), &name);
    bool white = json_equals(record_get(record, "white"), name.data);
    bool black = json_equals(record_get(record, "black"), name.data);
    str_free(&name);
    bool named = json_present(record_get(record, "player"));
    *color = white || !named ? WHITE : BLACK;
    if (!named)
        return true;
    if (!json_present(record_get(record, "color")))
        return white != black || fail(&record->bad, white ? "player is both white and black; add color"
                                                          : "player is neither white nor black");
    int index = read_word(record, "color", "white|black");
    if (index < 0)
        return fail(&record->bad, "color is not white or black");
    if (white != black && index != (int)*color)
        return fail(&record->bad, "color disagrees with player, white and black");
    *color = index;
    return true;
}

static bool read_outcome(struct record *record, struct game_record *game)
{
    int half_points = read_word(record, "result", "0-1|1/2-1/2|1-0");
    half_points = game_writer_is_aborted(json_root(&record->doc))
                      ? 1
                      : half_points; /* an aborted game reads as a draw */
    if (half_points < 0)
        return fail(&record->bad, "result is not 1-0, 0-1 or 1/2-1/2");
    bool white = game->color == WHITE;
    game->points = (white ? half_points : 2 - half_points) / 2.0;
    game->opponent = record_get(record, "opponent");
    if (!json_present(game->opponent) || !game->tested)
        game->opponent = record_get(record, white ? "black" : "white");
    struct json extrapolated = record_get(record, "extrapolated");
    game->extrapolated = json_is_true(extrapolated);
    if (json_present(extrapolated) && json_type(extrapolated) != JSON_BOOL)
        return fail(&record->bad, "extrapolated is not true or false");
    return field_number(record, white ? "black_rating" : "white_rating", &game->opponent_rating);
}

static bool read_moves(struct record *record, struct game_record *game)
{
    struct board start = start_board();
    if (json_present(record_get(record, "fen")) && !position_read_board(record, &start))
        return false;
    game_begin(&game->game, &start);
    struct json moves = record_get(record, "moves"), opening = record_get(record, "opening_plies");
    game->has_moves = json_present(moves);
    if (game->has_moves && json_type(moves) != JSON_ARRAY)
        return fail(&record->bad, "moves is not an array");
    if (!game_play_moves(&game->game, moves, &record->bad))
        return false;
    long plies = 0;
    if (game->has_moves && json_present(opening) &&
        (!json_long(opening, &plies) || plies < 0 || plies > game->game.length))
        return fail(&record->bad, "opening_plies is not from 0 to the number of moves");
    game->opening_plies = plies;
    return true;
}

/* Checks that the attempt is at one of the player's turns, and that a legal attempt is the move that was
 * played. A record whose `moves` were removed, say by jq, cannot be checked and passes. */
static bool check_against_moves(const struct game_record *game, const struct game_attempt *attempt,
                                struct error *err)
{
    int ply = attempt->ply, length = game->game.length;
    if (!game->has_moves)
        return true;
    if (ply < game->opening_plies || ply > length || (game->game.start.turn + ply) % 2 != (int)game->color)
        return fail(err, "ply %d is not a turn of the player", ply);
    struct json move = json_get(attempt->json, "move");
    return !attempt->legal ||
           (ply < length && (!move.doc || json_equals(move, uci_of(game->game.plies[ply].move).text))) ||
           fail(err, "the attempt is legal, but is not the move played at ply %d", ply);
}

/* Appends an attempt. Attempts must be in ply order, and only the last at a ply may be legal. */
static bool read_attempt(struct game_record *game, struct json json, struct error *err)
{
    long ply;
    struct json legal = json_get(json, "legal");
    if (!json_long(json_get(json, "ply"), &ply) || ply < 0 || ply > 1 << 30)
        return fail(err, "ply is not an index into moves");
    if (json_type(legal) != JSON_BOOL)
        return fail(err, "legal is not true or false");
    RESERVE(game->attempts, game->attempt_capacity, game->attempt_count + 1);
    struct game_attempt *attempt = &game->attempts[game->attempt_count];
    *attempt = (struct game_attempt){.json = json, .ply = ply, .legal = json_is_true(legal)};
    attempt->first = !game->attempt_count || attempt[-1].ply < ply;
    if (!attempt->first && (attempt[-1].ply > ply || attempt[-1].legal))
        return fail(err, "the attempt is out of order");
    return check_against_moves(game, attempt, err) &&
           member_nonnegative(json, "latency_ms", &attempt->latency_ms, err) &&
           member_nonnegative(json, "prompt_tokens", &attempt->prompt_tokens, err) &&
           member_nonnegative(json, "output_tokens", &attempt->output_tokens, err);
}

static bool read_attempts(struct record *record, struct game_record *game)
{
    const char *field = game->tested ? "attempts" : "opponent_attempts";
    struct json attempts = record_get(record, field);
    if (json_present(attempts) && json_type(attempts) != JSON_ARRAY)
        return fail(&record->bad, "%s is not an array", field);
    game->attempt_count = 0;
    for (struct json item = json_first(attempts); item.doc; item = json_next(item), game->attempt_count++)
        if (!read_attempt(game, item, &record->bad))
            return fail_in(&record->bad, "%s[%zu]", field, game->attempt_count);
    return true;
}

static bool read_ply_limit(struct record *record, struct game_record *game)
{
    double limit;
    if (!field_nonnegative(record, "max_plies", &limit))
        return false;
    game->at_ply_limit = json_equals(record_get(record, "termination"), "max_plies");
    game->cut_off = game->at_ply_limit && (isnan(limit) ? game->game.length : limit) < ADJUDICATION_PLIES;
    return true;
}

/* Reads the record from the side of `color`, or from the tested player's side if `color` is negative. */
static bool read_game(struct record *record, int color, struct game_record *game)
{
    if (!check_version(record) || !check_strings(record) || !read_color(record, &game->color))
        return false;
    game->tested = color < 0 || color == (int)game->color;
    game->color ^= !game->tested;
    return read_outcome(record, game) && read_moves(record, game) && read_ply_limit(record, game) &&
           read_attempts(record, game);
}

bool game_record_read(struct record *record, struct game_record *game)
{
    return (json_present(record_get(record, "player")) || fail(&record->bad, "a game needs player")) &&
           read_game(record, -1, game);
}

bool game_record_read_side(struct record *record, enum color color, struct game_record *game)
{
    return read_game(record, color, game);
}

/* Where a game was first seen, for the message about a duplicate. */
struct seen_game {
    uint64_t game;
    const char *file;
    long line;
};

static int by_game_hash(const void *left, const void *right)
{
    const struct seen_game *a = left, *b = right;
    return (a->game > b->game) - (a->game < b->game);
}

bool game_is_new(void **seen_games, struct record *record, uint64_t players)
{
    struct seen_game current = {.file = record->file, .line = record->line_number};
    const struct board start = start_board();
    if (!json_present(record_get(record, "game_id")))
        return true;
    if (!position_group(record, &start, &current.game))
        return false;
    current.game = hash_mix(current.game, players);
    struct seen_game **earlier = tfind(&current, seen_games, by_game_hash);
    if (earlier)
        return fail(&record->bad, "this player's game_id is also at %s:%ld; --skip-bad counts it once",
                    (*earlier)->file, (*earlier)->line);
    find_or_insert(seen_games, memcpy(xcalloc(1, sizeof current), &current, sizeof current), by_game_hash);
    return true;
}

struct record *next_reportable_record(struct filter *filter)
{
    for (struct record *record; (record = filter_next(filter));) {
        if (game_writer_is_aborted(json_root(&record->doc))) {
            note("%s:%ld: left out, since the game has no result", record->file, record->line_number);
            filter->skipped++;
        } else if (!record_get(record, "journal_version").doc && !record_get(record, "charge_version").doc) {
            return record;
        }
    }
    return NULL;
}

void game_record_free(struct game_record *game)
{
    game_free(&game->game);
    free(game->attempts);
    *game = (struct game_record){0};
}
