#include "play/scoresheet.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "player/attempt.h"

enum { PGN_COLUMNS = 79 };

static struct fingerprint derive(struct fingerprint from, const char *detail)
{
    char *description = xformat("%s %s", from.hex, detail);
    struct fingerprint id = fingerprint_of(description);
    free(description);
    return id;
}

static struct fingerprint pair_id(const struct fixture *f)
{
    char detail[64];
    snprintf(detail, sizeof detail, "%s %ld %d", opening_fingerprint(f->opening).hex, f->pair, f->max_plies);
    return derive(f->opponent->id, detail);
}

static const char *color_name(enum color color)
{
    return color == WHITE ? "white" : "black";
}

static struct fingerprint fixture_id(const struct fixture *f)
{
    return derive(pair_id(f), color_name(f->color));
}

struct fingerprint fixture_game_id(const struct fixture *f)
{
    return derive(fixture_id(f), f->player->id.hex);
}

void scoresheet_note(struct bout *bout, const struct request *request)
{
    emit_open(&bout->notes, NULL, '{');
    emit_long(&bout->notes, "ply", bout->game.length);
    emit_long(&bout->notes, "attempt", request->refusals + 1);
    attempt_emit(request, &bout->notes);
    emit_close(&bout->notes, '}');
}

/* The player under test is never an anchor, whatever it is set to: its rating is the question. */
static void emit_sides(const struct fixture *f, const struct bout *bout, struct str *out)
{
    struct anchor anchor = f->opponent->anchor;
    double rating = anchor.rated ? anchor.rating : NAN;
    answerer_emit(f->player, out);
    emit_string(out, "context", f->player->context);
    emit_string(out, "opponent", f->opponent->name);
    emit_string(out, "opponent_id", f->opponent->id.hex);
    emit_string(out, "color", color_name(f->color));
    emit_string(out, "white", bout->players[WHITE]->name);
    emit_string(out, "black", bout->players[BLACK]->name);
    emit_double(out, "white_rating", f->color == BLACK ? rating : NAN);
    emit_double(out, "black_rating", f->color == WHITE ? rating : NAN);
    emit_bool(out, "extrapolated", anchor.extrapolated);
}

void scoresheet_write(const struct fixture *f, const struct bout *bout, struct str *out)
{
    emit_open(out, NULL, '{');
    emit_long(out, "game_version", GAME_VERSION);
    emit_string(out, "game_id", fixture_game_id(f).hex);
    emit_string(out, "fixture_id", fixture_id(f).hex);
    emit_string(out, "pair_id", pair_id(f).hex);
    emit_sides(f, bout, out);
    emit_string(out, "opening_id", f->opening->id);
    emit_string(out, "fen", fen_of(&bout->game.start).text);
    emit_long(out, "opening_plies", f->opening->length);
    emit_string(out, "result", bout->result);
    emit_string(out, "termination", bout->termination);
    emit_open(out, "moves", '[');
    for (int i = 0; i < bout->game.length; i++)
        emit_string(out, NULL, uci_of(bout->game.plies[i].move).text);
    emit_close(out, ']');
    emit_open(out, "attempts", '[');
    str_append(out, bout->notes.data, bout->notes.length);
    emit_close(out, ']');
    emit_double(out, "seconds", round(1000 * bout->seconds) / 1000);
    emit_close(out, '}');
}

double scoresheet_points(struct json record)
{
    struct json result = json_get(record, "result");
    if (json_equals(result, "1/2-1/2"))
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

/* Nothing, if the field is null. */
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

bool scoresheet_replay(struct json record, struct game *game, struct error *err)
{
    char text[sizeof(struct fen)];
    struct board start;
    if (!(json_chars(json_get(record, "fen"), text, sizeof text) || fail(err, "no fen")) ||
        !fen_read(text, &start, err))
        return false;
    game_begin(game, &start);
    return game_play_moves(game, json_get(record, "moves"), err);
}

bool scoresheet_to_pgn(struct json record, long round, struct str *pgn, struct error *err)
{
    struct game game = {0};
    bool ok = scoresheet_replay(record, &game, err);
    if (ok) {
        write_tags(record, round, &game, pgn);
        str_putc(pgn, '\n');
        size_t movetext = pgn->length;
        game_write_san(&game, 0, pgn);
        str_puts(pgn, game.length ? " " : "");
        json_string(json_get(record, "result"), pgn);
        break_lines(pgn->data + movetext);
        str_puts(pgn, "\n\n");
    }
    game_free(&game);
    return ok;
}
