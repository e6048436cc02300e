#include "play/selfplay_positions.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "game/game_writer.h"

bool selfplay_positions_keeps(const char *result, enum color mover)
{
    return strcmp(result, mover == WHITE ? "0-1" : "1-0") != 0;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool is_new(struct selfplay_positions *positions, const struct board *board, struct move move)
{
    char *pair = xformat("%s %s", fen_of(board).text, uci_of(move).text),
         **kept = tsearch(pair, &positions->seen, by_text);
    if (!kept)
        die("out of memory");
    if (*kept == pair)
        return true;
    free(pair);
    positions->repeats++;
    return false;
}

static void write_position(struct selfplay_positions *positions, struct json game, const char *moves_id,
                           const struct board *board, struct move move, struct json eval)
{
    struct str out = {0};
    emit_open(&out, NULL, '{');
    emit_string(&out, "fen", fen_of(board).text);
    emit_copy(&out, "game_id", json_get(game, "game_id"));
    emit_string(&out, "moves_id", moves_id);
    emit_long(&out, "ply", board_ply(board));
    emit_string(&out, "phase", phase_name(board_phase(board)));
    emit_string(&out, "played", uci_of(move).text);
    emit_copy(&out, "result", json_get(game, "result"));
    bool strong = json_equals(json_get(game, "color"), board->turn == WHITE ? "white" : "black");
    long level = 0;
    json_long(json_get(game, "level"), &level);
    emit_long(&out, "level", strong ? TOP_LEVEL : level);
    emit_long(&out, "opponent_level", strong ? level : TOP_LEVEL);
    emit_copy(&out, "white_eval_cp", eval);
    str_puts(&out, "}\n");
    filter_write_text(positions->filter, out.data, out.length, 1);
    str_free(&out);
}

bool selfplay_positions_add_game(void *positions, struct json record, struct error *err)
{
    struct game game = {0};
    struct json evals = json_get(record, "white_evals_cp"), eval = json_first(evals);
    char result[8];
    bool ok = game_writer_replay(record, &game, err) &&
              (json_chars(json_get(record, "result"), result, sizeof result) || fail(err, "no result")) &&
              (json_count(evals) == game.length || fail(err, "white_evals_cp does not fit the moves"));
    uint64_t id = board_key(&game.start);
    for (int ply = 0; ply < game.length; ply++)
        id = game_id_extend(id, game.plies[ply].move);
    char moves_id[17];
    snprintf(moves_id, sizeof moves_id, "%016" PRIx64, id);

    struct board board = game.start;
    for (int ply = 0; ok && ply < game.length; ply++, eval = json_next(eval)) {
        struct move move = game.plies[ply].move;
        if (selfplay_positions_keeps(result, board.turn) && is_new(positions, &board, move))
            write_position(positions, record, moves_id, &board, move, eval);
        make_move(&board, move);
    }
    game_free(&game);
    return ok;
}

void selfplay_positions_free(struct selfplay_positions *positions)
{
    tdestroy(positions->seen, free);
}
