/* Playing through a game's moves, and reading what its comments say of them. */
#include <ctype.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "chess/pgn_token.h"

static const char *result_named(const char *text, size_t length)
{
    static const char *const names[][2] = {
        {"1-0", "1-0"}, {"0-1", "0-1"}, {"1/2-1/2", "1/2-1/2"}, {"1/2", "1/2-1/2"}, {"½-½", "1/2-1/2"}};
    for (int i = 0; i < LENGTH(names); i++)
        if (strlen(names[i][0]) == length && !memcmp(text, names[i][0], length))
            return names[i][1];
    return NULL;
}

static bool read_move(const struct board *board, const char *word, size_t length, struct move *move,
                      struct error *err)
{
    bool passes = (length == 2 && (!memcmp(word, "--", 2) || !memcmp(word, "Z0", 2))) ||
                  (length == 4 && !memcmp(word, "0000", 4));
    if (!passes)
        return san_read(board, word, length, move, err);
    *move = (struct move){0};
    return !in_check(board) || fail(err, "a null move in check");
}

static bool play_word(struct pgn_game *game, const struct pgn_lexer *lexer, struct error *err)
{
    struct move move;
    if (game->length == GAME_MAX_PLIES)
        return fail(err, "more than %d plies", GAME_MAX_PLIES);
    if (!read_move(&game->board, lexer->token, lexer->at - lexer->token, &move, err))
        return fail_in(err, "move %d", game->board.move_number);
    if ((size_t)game->length == game->capacity)
        RESERVE(game->plies, game->capacity, game->length + 1);
    struct pgn_ply *ply = &game->plies[game->length++];
    ply->board = game->board;
    ply->move = move;
    ply->notes = (struct pgn_span){lexer->at - game->text->bytes, 0};
    make_move(&game->board, move);
    return true;
}

static void extend_notes(struct pgn_game *game, const char *end)
{
    if (game->length) {
        struct pgn_span *notes = &game->plies[game->length - 1].notes;
        notes->length = end - game->text->bytes - notes->begin;
    }
}

/* The next token outside all variations. PGN_OPEN is a variation that never closes. */
static enum pgn_token_kind main_line_token(struct pgn_lexer *lexer)
{
    enum pgn_token_kind kind;
    while ((kind = pgn_token(lexer)) == PGN_OPEN) {
        const char *opening = lexer->token;
        for (int depth = 1; depth; depth += (kind == PGN_OPEN) - (kind == PGN_CLOSE)) {
            pgn_skip_moves(lexer);
            if ((kind = pgn_token(lexer)) == PGN_END) {
                lexer->token = opening;
                return PGN_OPEN;
            }
        }
    }
    return kind;
}

static bool play_movetext(struct pgn_game *game, struct pgn_lexer *lexer, struct error *err)
{
    for (;;) {
        switch (main_line_token(lexer)) {
        case PGN_MOVE:
            if (!play_word(game, lexer, err))
                return false;
            break;
        case PGN_COMMENT:
            extend_notes(game, lexer->at);
            break;
        case PGN_RESULT:
            game->result = result_named(lexer->token, lexer->at - lexer->token);
            return true;
        case PGN_END:
            return true;
        case PGN_TAG:
        case PGN_BAD_TAG:
            return fail(err, "a tag is not of the form [Name \"value\"]");
        case PGN_UNCLOSED_COMMENT:
            return fail(err, "a comment has no closing }");
        case PGN_OPEN:
            return fail(err, "a variation has no closing )");
        case PGN_CLOSE:
            return fail(err, "a ) closes no variation");
        }
    }
}

static bool set_up(const struct pgn_text *text, struct board *board, struct error *err)
{
    struct pgn_value fen = pgn_tag(text, TAG_FEN);
    if (!pgn_is_standard(text))
        return fail(err, "'%s' is not standard chess", pgn_tag(text, TAG_VARIANT).text);
    *board = start_board();
    return !*fen.text || fen_read(fen.text, board, err) || fail_in(err, "bad FEN tag");
}

static bool fail_at(const struct pgn_text *text, const char *place, struct error *err)
{
    return fail_in(err, "%s:%ld", text->file, text->line + pgn_count_lines(text->bytes, place));
}

bool pgn_play(const struct pgn_text *text, struct pgn_game *game, struct error *err)
{
    struct pgn_lexer lexer = {text->bytes + text->movetext, text->bytes + text->length, .token = text->bytes};
    game->text = text;
    game->length = 0;
    game->result = NULL;
    if (!set_up(text, &game->board, err) || !play_movetext(game, &lexer, err))
        return fail_at(text, lexer.token, err);
    if (!game->result) {
        struct pgn_value tag = pgn_tag(text, TAG_RESULT);
        game->result = result_named(tag.text, strlen(tag.text));
    }
    return true;
}

void pgn_game_free(struct pgn_game *game)
{
    free(game->plies);
    *game = (struct pgn_game){0};
}

uint64_t pgn_game_id(const struct pgn_game *game)
{
    uint64_t id = board_key(game->length ? &game->plies[0].board : &game->board);
    for (int i = 0; i < game->length; i++)
        id = game_id_extend(id, game->plies[i].move);
    return id;
}

/* Copies the argument of a command such as [%clk 0:01:00] from a move's own comments, and returns
 * where it stands; NULL if there is none. */
static const char *find_command(const struct pgn_game *game, int ply, const char *command,
                                struct pgn_value *argument)
{
    struct pgn_span notes = game->plies[ply].notes;
    const char *begin = game->text->bytes + notes.begin;
    struct pgn_lexer lexer = {.at = begin, .end = begin + notes.length};
    while (main_line_token(&lexer) == PGN_COMMENT) {
        const char *at = memmem(lexer.token, lexer.at - lexer.token, command, strlen(command));
        const char *close = at ? memchr(at, ']', lexer.at - at) : NULL;
        if (!close || !isspace((uint8_t)at[strlen(command)]))
            continue;
        at += strlen(command);
        size_t length = MIN((size_t)(close - at), sizeof argument->text - 1);
        *(char *)mempcpy(argument->text, at, length) = '\0';
        return at;
    }
    return NULL;
}

/* 1,25 may have a decimal comma, or be a score in pawns or in centipawns and then a depth. */
static bool doubt_eval(const struct pgn_text *text, const char *argument)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        note("%s:%ld: the game has [%%eval%s], not pawns with a decimal point; all such are left out",
             text->file, text->line, argument);
    return false;
}

bool pgn_white_eval(const struct pgn_game *game, int ply, int *centipawns)
{
    struct pgn_value argument;
    if (!find_command(game, ply, "[%eval", &argument))
        return false;
    char *mate = strchr(argument.text, '#'), *number = mate ? mate + 1 : argument.text, *end;
    double value = strtod(number, &end);
    if (end == number || !(fabs(value) < 1000))
        return false;
    if (!mate && *end == ',' && !memchr(number, '.', end - number))
        return doubt_eval(game->text, argument.text);
    *centipawns = lround(mate ? copysign(MATE_CP, value) - value : 100 * value);
    return true;
}

/* [[H:]M:]S, perhaps with a fraction. */
static bool read_clock(const char *text, double *seconds)
{
    *seconds = 0;
    text += strspn(text, " \t\r\n");
    for (int part = 0; part < 3; part++) {
        char *end;
        double value = strtod(text, &end);
        if (!isdigit((uint8_t)*text) || end != text + strspn(text, "0123456789.") || value >= 1e6)
            return false;
        *seconds = 60 * *seconds + value;
        if (*end != ':')
            return !end[strspn(end, " \t\r\n")];
        text = end + 1;
    }
    return false;
}

bool pgn_clock(const struct pgn_game *game, int ply, double *seconds)
{
    struct pgn_value argument;
    return find_command(game, ply, "[%clk", &argument) && read_clock(argument.text, seconds);
}

bool pgn_check_clocks(const struct pgn_game *game, struct error *err)
{
    for (int ply = 0; ply < game->length; ply++) {
        struct pgn_value argument;
        double seconds;
        const char *place = find_command(game, ply, "[%clk", &argument);
        if (place && !read_clock(argument.text, &seconds)) {
            error_set(err, "move %d: [%%clk%s] is not a time such as 0:04:59.9",
                      game->plies[ply].board.move_number, argument.text);
            return fail_at(game->text, place, err);
        }
    }
    return true;
}
