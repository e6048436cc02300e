/* Plays a game's moves, and reads the [%eval] and [%clk] commands in its comments. The functions are declared
 * in pgn/pgn.h. */
#include <ctype.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "pgn/pgn_token.h"

enum piece_letters { ENGLISH, GERMAN };

static const char *parse_result(const char *text, size_t length)
{
    struct pgn_lexer lexer = {.at = text, .end = text + length};
    const char *result = pgn_take_result(&lexer);
    return lexer.at == lexer.end ? result : NULL;
}

/* Translates the German piece letters, and reads the move. An English letter is an error, because a game with
 * both kinds may be in a third language: R is the king in French, for example. */
static bool read_german_move(const struct board *board, const char *word, size_t length, struct move *move,
                             struct error *err)
{
    static const char english[] = "QRBNP", german[] = "DTLS";
    char text[32];
    length = MIN(length, sizeof text);
    for (size_t i = 0; i < length; i++) {
        if (word[i] && strchr(english, word[i]))
            return fail(err, "'%.*s' has an English piece letter, and earlier moves have German ones",
                        (int)length, word);
        const char *letter = word[i] ? strchr(german, word[i]) : NULL;
        text[i] = *(letter ? &english[letter - german] : &word[i]);
    }
    return san_read(board, text, length, move, err) ||
           fail_in(err, "'%.*s', read as German", (int)length, word);
}

static bool read_move(const struct board *board, const char *word, size_t length, enum piece_letters letters,
                      struct move *move, struct error *err)
{
    bool is_null = (length == 2 && (!memcmp(word, "--", 2) || !memcmp(word, "Z0", 2))) ||
                   (length == 4 && !memcmp(word, "0000", 4));
    if (!is_null)
        return (letters == GERMAN ? read_german_move : san_read)(board, word, length, move, err);
    *move = (struct move){0};
    return !in_check(board) || fail(err, "a null move in check");
}

static bool play_word(struct pgn_game *game, const struct pgn_lexer *lexer, enum piece_letters letters,
                      struct error *err)
{
    struct move move;
    if (game->length == GAME_MAX_PLIES)
        return fail(err, "more than %d plies", GAME_MAX_PLIES);
    if (!read_move(&game->board, lexer->token, lexer->at - lexer->token, letters, &move, err))
        return fail_in(err, "move %d", game->board.move_number);
    if ((size_t)game->length == game->capacity)
        RESERVE(game->plies, game->capacity, game->length + 1);
    struct pgn_ply *ply = &game->plies[game->length++];
    ply->board = game->board;
    ply->move = move;
    ply->comments = (struct pgn_span){lexer->at - game->text->bytes, 0};
    make_move(&game->board, move);
    return true;
}

static void extend_comments(struct pgn_game *game, const char *end)
{
    if (game->length) {
        struct pgn_span *comments = &game->plies[game->length - 1].comments;
        comments->length = end - game->text->bytes - comments->begin;
    }
}

/* Returns the next token of the main line, skipping variations. PGN_OPEN means an unclosed variation. */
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

static bool play_movetext(struct pgn_game *game, struct pgn_lexer *lexer, enum piece_letters letters,
                          struct error *err)
{
    for (;;) {
        switch (main_line_token(lexer)) {
        case PGN_MOVE:
            if (!play_word(game, lexer, letters, err))
                return false;
            break;
        case PGN_COMMENT:
            extend_comments(game, lexer->at);
            break;
        case PGN_RESULT:
            game->result = parse_result(lexer->token, lexer->at - lexer->token);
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

static bool read_start_position(const struct pgn_text *text, struct board *board, struct error *err)
{
    struct pgn_value fen = pgn_tag(text, TAG_FEN);
    if (!pgn_is_standard(text))
        return fail(err, "'%s' is not standard chess", pgn_tag(text, TAG_VARIANT).text);
    *board = start_board();
    return !*fen.text || fen_read_setup(fen.text, board, err) || fail_in(err, "bad FEN tag");
}

static bool fail_at(const struct pgn_text *text, const char *place, struct error *err)
{
    return fail_in(err, "%s:%ld", text->file, text->line + pgn_count_lines(text->bytes, place));
}

/* Returns NULL on success, or else the place of the error in the text. */
static const char *play_game(struct pgn_game *game, enum piece_letters letters, struct error *err)
{
    const struct pgn_text *text = game->text;
    struct pgn_lexer lexer = {text->bytes + text->movetext, text->bytes + text->length, .token = text->bytes};
    game->length = 0;
    game->result = NULL;
    return read_start_position(text, &game->board, err) && play_movetext(game, &lexer, letters, err)
               ? NULL
               : lexer.token;
}

/* Tries English piece letters for the whole game, and then German ones. The two sets share only K, which is
 * the king in both, so no game has two readings. If both fail, the attempt that got further gives the
 * error. */
bool pgn_play(const struct pgn_text *text, struct pgn_game *game, struct error *err)
{
    struct error english, german;
    game->text = text;
    const char *english_failure = play_game(game, ENGLISH, &english);
    const char *german_failure = english_failure ? play_game(game, GERMAN, &german) : NULL;
    if (german_failure) {
        *err = german_failure > english_failure ? german : english;
        return fail_at(text, MAX(german_failure, english_failure), err);
    }
    if (!game->result) {
        struct pgn_value tag = pgn_tag(text, TAG_RESULT);
        game->result = parse_result(tag.text, strlen(tag.text));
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

/* Finds a command such as [%clk 0:01:00] in the comments of a move, and copies its argument. Returns the
 * argument's place in the text, or NULL if there is no such command. */
static const char *find_command(const struct pgn_game *game, int ply, const char *command,
                                struct pgn_value *argument)
{
    struct pgn_span comments = game->plies[ply].comments;
    const char *begin = game->text->bytes + comments.begin;
    struct pgn_lexer lexer = {.at = begin, .end = begin + comments.length};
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

/* In [%eval 1,25] the comma may be a decimal comma, or may separate a score from a depth. Such evaluations
 * are ignored, with one warning. */
static bool reject_ambiguous_eval(const struct pgn_text *text, const char *argument)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&warned))
        note("%s:%ld: the game has [%%eval%s], not pawns with a decimal point; such evaluations are ignored",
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
        return reject_ambiguous_eval(game->text, argument.text);
    *centipawns = lround(mate ? copysign(MATE_CP, value) - value : 100 * value);
    return true;
}

/* Parses [[H:]M:]S, where the seconds may have a fraction. */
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
