/* Fuzzes the PGN reader. A file must give the same games, line numbers and errors however its bytes are split
 * into reads. An accepted game must be legal, and must be read back from its SAN. */
#include "pgn/pgn.h"

#include "chess/game.h"
#include "fuzz.h"
#include "pgn/pgn_filter.h"

static void check_round_trip(const struct pgn_game *played)
{
    struct game game = {0};
    game_begin(&game, played->length ? &played->plies[0].board : &played->board);
    for (const struct pgn_ply *ply = played->plies; game.length < played->length; ply++) {
        MUST(same_board(&ply->board, &game.board));
        MUST(is_null_move(ply->move) ? !in_check(&game.board) : is_legal(&game.board, ply->move));
        game_play(&game, ply->move);
    }
    struct str written = {0};
    str_append(&written, played->text->bytes, played->text->length);
    struct pgn_text text = *played->text;
    text.movetext = text.length;
    game_write_san(&game, 0, &written);
    text.bytes = written.data, text.length = (int)written.length;

    struct pgn_game again = {0};
    MUST(pgn_play(&text, &again, &(struct error){0}));
    MUST(pgn_game_id(&again) == pgn_game_id(played) && same_board(&again.board, &played->board));
    pgn_game_free(&again);
    game_free(&game);
    str_free(&written);
}

static void describe_annotations(const struct pgn_game *game, struct str *out)
{
    struct error err = {0};
    MUST(pgn_check_clocks(game, &err) || has_message(&err));
    for (int ply = 0; ply < game->length; ply++) {
        int eval = 0;
        double seconds = 0;
        if (pgn_white_eval(game, ply, &eval))
            MUST(abs(eval) <= MATE_CP);
        if (pgn_clock(game, ply, &seconds))
            MUST(seconds >= 0 && seconds < 1e10);
        str_append(out, &eval, sizeof eval);
        str_append(out, &seconds, sizeof seconds);
    }
}

/* Parses a copy of the game's text, as a worker thread does, so that ASan catches reads outside it. */
static void describe_game(struct pgn_text text, bool first_time, struct str *out)
{
    MUST(text.length > 0 && text.movetext <= text.length);
    char *copy = memcpy(xcalloc(text.length + 1, 1), text.bytes, text.length);
    text.bytes = copy;
    struct time_control control = time_control_of(pgn_tag(&text, TAG_TIME_CONTROL).text);
    MUST(control.base >= 0 && control.increment >= 0);
    str_printf(out, "line %ld, rated %d: ", text.line, pgn_rating(&text, WHITE));

    struct pgn_game game = {0};
    struct error err = {0};
    if (pgn_play(&text, &game, &err)) {
        str_printf(out, "%lx %s", pgn_game_id(&game), game.result ? game.result : "*");
        describe_annotations(&game, out);
        if (first_time)
            check_round_trip(&game);
    } else {
        MUST(!strncmp(err.message, "stdin:", strlen("stdin:")));
        str_puts(out, err.message);
    }
    pgn_game_free(&game);
    free(copy);
}

static void describe_file(const char *bytes, size_t length, struct rng *rng, struct str *out)
{
    if (!feed_stdin(bytes, length, rng))
        return;
    struct error err = {0};
    struct pgn_reader reader = {.input = input_open("-", &err)};
    for (struct pgn_text text; pgn_next(&reader, &text, &err);)
        describe_game(text, !rng, out);
    str_puts(out, err.message);
    input_close(reader.input);
    pgn_reader_free(&reader);
}

void fuzz(char *bytes, size_t length)
{
    struct str whole = {0}, chunked = {0};
    describe_file(bytes, length, NULL, &whole);
    describe_file(bytes, length, &(struct rng){hash_bytes(0, bytes, length)}, &chunked);
    /* Input with a NUL is exempt: the check for binary files sees only the bytes that have arrived so far. */
    MUST(same_text(&whole, &chunked) || strlen(bytes) < length);
    str_free(&whole);
    str_free(&chunked);
}
