#include "data/child_positions.h"

#include "base/memory.h"
#include "chess/position.h"

static bool read_move(struct record *record, const struct position *position, struct move *move)
{
    struct scored_moves target;
    if (record_get(record, "move").doc)
        return position_read_answer(record, move);
    if (!position_target(record, position, TARGET_FIRST_PRESENT, &target))
        return false;
    *move = target.moves[0].move;
    return true;
}

/* The child has no id of its own, so readers derive one from its FEN. */
static void render_child(const struct record *parent, const struct board *child, struct str *line)
{
    static const char *const inherited[] = {"game_id", "moves_id", "puzzle_id", "split"};
    str_clear(line);
    emit_open(line, NULL, '{');
    emit_string(line, "fen", fen_of(child).text);
    for (int i = 0; i < LENGTH(inherited); i++)
        if (record_get(parent, inherited[i]).doc)
            emit_copy(line, inherited[i], record_get(parent, inherited[i]));
    str_puts(line, "}\n");
}

void write_child_positions(struct filter *filter)
{
    struct str line = {0};
    long left_out = 0;
    for (struct record *record; (record = filter_next(filter));) {
        struct position position;
        struct move move;
        enum split split; /* read only so that a misspelt split is refused, and not lost */
        if (!position_read(record, &position) || !record_split(record, &split) ||
            !read_move(record, &position, &move)) {
            filter_reject(filter, record);
            continue;
        }
        bool legal = !is_null_move(move) && is_legal(&position.board, move);
        if (legal)
            make_move(&position.board, move);
        if (!legal || board_ending(&position.board)) {
            left_out++;
            continue;
        }
        render_child(record, &position.board, &line);
        filter_write_text(filter, line.data, line.length, 1);
    }
    if (left_out)
        note("left out %ld records whose move is not legal, or ends the game", left_out);
    filter->skipped += left_out;
    emit_long(&filter->facts, "left_out", left_out);
    str_free(&line);
}
