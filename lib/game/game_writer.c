#include "game/game_writer.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/date.h"
#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "player/reply_record.h"

enum { PGN_COLUMNS = 79 };

/* Ids form a chain: the opponent's id gives pair_id, which gives fixture_id, which gives game_id. Journals
 * and PGN files store these ids, so the hashed text must not change. */
static struct fingerprint derive_id(struct fingerprint from, const char *detail)
{
    char *description = xformat("%s %s", from.hex, detail);
    struct fingerprint id = fingerprint_of(description);
    free(description);
    return id;
}

static struct fingerprint pair_id(const struct scheduled_game *scheduled)
{
    char detail[64];
    snprintf(detail, sizeof detail, "%s %ld %d", opening_fingerprint(scheduled->opening).hex, scheduled->pair,
             scheduled->max_plies);
    return derive_id(scheduled->opponent->id, detail);
}

static const char *color_name(enum color color)
{
    return color == WHITE ? "white" : "black";
}

static struct fingerprint fixture_id(const struct scheduled_game *scheduled)
{
    return derive_id(pair_id(scheduled), color_name(scheduled->color));
}

/* An arena may list one player under two names, so there the names are hashed too. */
struct fingerprint scheduled_game_id(const struct scheduled_game *scheduled)
{
    struct fingerprint id = derive_id(fixture_id(scheduled), scheduled->player->id.hex);
    return scheduled->in_arena ? derive_id(derive_id(id, scheduled->player->name), scheduled->opponent->name)
                               : id;
}

void game_writer_add_attempt(const struct scheduled_game *scheduled, struct live_game *live,
                             const struct request *request)
{
    enum color mover = request->board.turn;
    if (request->reply.status != REPLY_OK || (mover != scheduled->color && !scheduled->opponent->selection))
        return;
    struct str *attempts = &live->attempts[mover];
    emit_open(attempts, NULL, '{');
    emit_long(attempts, "ply", live->game.length);
    emit_long(attempts, "attempt", request->rejections + 1);
    reply_emit(request, attempts);
    emit_close(attempts, '}');
}

struct side_field side_field(enum color color, const char *field)
{
    struct side_field name;
    snprintf(name.text, sizeof name.text, "%s_%s", color_name(color), field);
    return name;
}

static void emit_if_known(struct str *out, const char *key, const char *value)
{
    if (value && *value)
        emit_string(out, key, value);
}

/* The player under test is never written as an anchor, even if it has a rating, since its rating is what the
 * games are to measure. */
static void emit_side(const struct scheduled_game *scheduled, const struct live_game *live, enum color color,
                      struct str *out)
{
    const struct player *player = live->players[color];
    bool rated = player->anchor.rated && (color != scheduled->color || scheduled->in_arena);
    emit_string(out, color_name(color), player->name);
    emit_double(out, side_field(color, "rating").text, rated ? player->anchor.rating : NAN);
    emit_if_known(out, side_field(color, "scale").text, rated ? player->anchor.scale : NULL);
    emit_if_known(out, side_field(color, "kind").text, player->kind);
    emit_if_known(out, side_field(color, "vendor").text, player->vendor);
    emit_if_known(out, side_field(color, "release").text, player->release);
    if (!isnan(live->cost[color]))
        emit_double(out, side_field(color, "cost").text, live->cost[color]);
    if (live->expansions[color])
        emit_long(out, side_field(color, "expansions").text, live->expansions[color]);
}

static void emit_sides(const struct scheduled_game *scheduled, const struct live_game *live, struct str *out)
{
    player_identity_emit(scheduled->player, out);
    emit_string(out, "context", scheduled->player->context);
    emit_string(out, "opponent", scheduled->opponent->name);
    emit_string(out, "opponent_id", scheduled->opponent->id.hex);
    emit_if_known(out, "opponent_selection", scheduled->opponent->selection);
    emit_if_known(out, "opponent_prompt_id", scheduled->opponent->prompt_id);
    emit_if_known(out, "opponent_context", scheduled->opponent->context);
    emit_string(out, "color", color_name(scheduled->color));
    emit_side(scheduled, live, WHITE, out);
    emit_side(scheduled, live, BLACK, out);
    emit_bool(out, "extrapolated", scheduled->opponent->anchor.extrapolated);
}

static void emit_attempts(struct str *out, const char *key, const struct str *attempts)
{
    emit_open(out, key, '[');
    str_append(out, attempts->data, attempts->length);
    emit_close(out, ']');
}

static void emit_ply_limit(struct str *out, int max_plies)
{
    if (max_plies < INT_MAX)
        emit_long(out, "max_plies", max_plies);
}

void game_writer_recall(struct json entry, int max_plies, struct str *out)
{
    int length;
    const char *source = json_source(entry, &length);
    str_append(out, source, length - 1);
    if (!json_get(entry, "max_plies").doc)
        emit_ply_limit(out, max_plies);
    emit_close(out, '}');
}

void game_writer_write(const struct scheduled_game *scheduled, const struct live_game *live, struct str *out)
{
    emit_open(out, NULL, '{');
    emit_long(out, "game_version", GAME_VERSION);
    emit_string(out, "game_id", scheduled_game_id(scheduled).hex);
    emit_string(out, "fixture_id", fixture_id(scheduled).hex);
    emit_string(out, "pair_id", pair_id(scheduled).hex);
    emit_sides(scheduled, live, out);
    emit_string(out, "opening_id", scheduled->opening->id);
    emit_string(out, "fen", fen_of(&live->game.start).text);
    emit_long(out, "opening_plies", scheduled->opening->length);
    emit_ply_limit(out, scheduled->max_plies);
    emit_string(out, "result", live->result);
    emit_string(out, "termination", live->termination);
    emit_open(out, "moves", '[');
    for (int i = 0; i < live->game.length; i++)
        emit_string(out, NULL, uci_of(live->game.plies[i].move).text);
    emit_close(out, ']');
    emit_attempts(out, "attempts", &live->attempts[scheduled->color]);
    if (scheduled->opponent->selection)
        emit_attempts(out, "opponent_attempts", &live->attempts[!scheduled->color]);
    if (*live->result == '*')
        emit_string(out, "failure", live->request.reply.error.message);
    if (scheduled->in_arena)
        emit_string(out, "created_at", timestamp_now().text);
    emit_double(out, "seconds", round(1000 * live->seconds) / 1000);
    emit_close(out, '}');
}

bool game_writer_is_aborted(struct json record)
{
    return json_equals(json_get(record, "result"), "*") && json_get(record, "failure").doc;
}

double game_writer_points(struct json record)
{
    struct json result = json_get(record, "result");
    if (json_equals(result, "1/2-1/2") || game_writer_is_aborted(record))
        return 0.5;
    return json_equals(result, "1-0") == json_equals(json_get(record, "color"), "white");
}

/* A tag is one line, in which a backslash and a quotation mark are escaped. */
static void write_tag(struct str *pgn, const char *name, const char *value)
{
    str_printf(pgn, "[%s \"", name);
    for (const char *c = value; *c; c++) {
        if (*c == '\\' || *c == '"')
            str_putc(pgn, '\\');
        str_putc(pgn, (unsigned char)*c < ' ' || *c == 0x7f ? ' ' : *c);
    }
    str_puts(pgn, "\"]\n");
}

/* Writes a record's field as a tag, unless the field is null or absent. */
static void copy_tag(struct str *pgn, const char *name, struct json record, const char *field)
{
    struct str text = {0};
    double number;
    if (json_double(json_get(record, field), &number))
        str_printf(&text, "%.0f", number);
    if (text.length || json_string(json_get(record, field), &text))
        write_tag(pgn, name, text.length ? text.data : "");
    str_free(&text);
}

static void write_tags(struct json record, long round, const struct game *game, struct str *pgn)
{
    struct json termination = json_get(record, "termination");
    str_printf(pgn, "[Event \"chesspipe\"]\n[Site \"?\"]\n[Date \"????.??.??\"]\n[Round \"%ld\"]\n", round);
    copy_tag(pgn, "White", record, "white");
    copy_tag(pgn, "Black", record, "black");
    copy_tag(pgn, "Result", record, "result");
    copy_tag(pgn, "WhiteElo", record, "white_rating");
    copy_tag(pgn, "BlackElo", record, "black_rating");
    if (strcmp(fen_of(&game->start).text, START_FEN) != 0) {
        write_tag(pgn, "SetUp", "1");
        write_tag(pgn, "FEN", fen_of(&game->start).text);
    }
    write_tag(pgn, "Termination",
              json_equals(termination, "illegal_move") ? "rules infraction"
              : json_equals(termination, "max_plies")  ? "adjudication"
              : game_writer_is_aborted(record)         ? "unterminated"
                                                       : "normal");
    copy_tag(pgn, "Ending", record, "termination");
    copy_tag(pgn, "GameId", record, "game_id");
    copy_tag(pgn, "OpeningId", record, "opening_id");
}

static void break_lines(char *text)
{
    for (char *space; strlen(text) > PGN_COLUMNS && (space = memrchr(text, ' ', PGN_COLUMNS + 1));
         text = space + 1)
        *space = '\n';
}

bool game_writer_replay(struct json record, struct game *game, struct error *err)
{
    char text[sizeof(struct fen)];
    struct board start;
    if (!(json_chars(json_get(record, "fen"), text, sizeof text) || fail(err, "no fen")) ||
        !fen_read(text, &start, err))
        return false;
    game_begin(game, &start);
    return game_play_moves(game, json_get(record, "moves"), err);
}

void game_writer_write_pgn(struct json record, const struct game *game, long round, struct str *pgn)
{
    write_tags(record, round, game, pgn);
    str_putc(pgn, '\n');
    size_t movetext = pgn->length;
    game_write_san(game, 0, pgn);
    str_puts(pgn, game->length ? " " : "");
    json_string(json_get(record, "result"), pgn);
    break_lines(pgn->data + movetext);
    str_puts(pgn, "\n\n");
}

bool game_writer_to_pgn(struct json record, long round, struct str *pgn, struct error *err)
{
    struct game game = {0};
    bool ok = game_writer_replay(record, &game, err);
    if (ok)
        game_writer_write_pgn(record, &game, round, pgn);
    game_free(&game);
    return ok;
}
