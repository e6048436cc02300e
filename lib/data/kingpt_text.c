#include "data/kingpt_text.h"

#include <string.h>

#define PUZZLE_START "<|puzzle-start|>"
#define PUZZLE_END "<|puzzle-end|>"
#define POSITION_START "<|position-start|>"
#define POSITION_END "<|position-end|>"

bool is_kingpt_text(const char *first_line)
{
    return !strncmp(first_line, "<|", 2);
}

static bool is_open(const struct kingpt_text *text)
{
    return text->in_puzzle || text->in_position;
}

bool kingpt_text_may_end(const struct kingpt_text *text, struct error *err)
{
    return text->broken || !is_open(text) ||
           fail(err, "%s is missing", text->in_position ? POSITION_END : PUZZLE_END);
}

static enum line_status begin_puzzle(struct kingpt_text *text, bool wrapped, struct puzzle_entry *entry,
                                     struct error *err)
{
    bool last_ended = kingpt_text_may_end(text, err);
    *text = (struct kingpt_text){.in_puzzle = wrapped, .in_position = !wrapped};
    puzzle_entry_clear(entry);
    return last_ended ? LINE_NOTHING : LINE_BAD;
}

static const char *value_after(const char *label, const char *line)
{
    size_t length = strlen(label);
    return strncmp(line, label, length) == 0 ? line + length + strspn(line + length, " \t") : NULL;
}

/* Reads the FEN, the UCI move or the optional SAN move, whichever is due. The two moves must agree. */
static bool read_field(struct kingpt_text *text, const char *line, struct error *err)
{
    const char *value;
    if (!text->has_board) {
        if (!(value = value_after("FEN:", line)))
            return fail(err, "expected FEN:, not '%.60s'", line);
        return (text->has_board = fen_read(value, &text->board, err)) || fail_in(err, "bad FEN");
    }
    if (!text->has_move) {
        if (!(value = value_after("Best move (UCI):", line)))
            return fail(err, "expected Best move (UCI):, not '%.60s'", line);
        return text->has_move = lichess_move_read(&text->board, value, strlen(value), &text->move, err);
    }
    struct move san_move;
    if (!(value = value_after("Best move (SAN):", line)))
        return fail(err, "expected Best move (SAN): or " POSITION_END ", not '%.60s'", line);
    return san_read(&text->board, value, strlen(value), &san_move, err) &&
           (same_move(san_move, text->move) || fail(err, "'%s' is not %s", value, uci_of(text->move).text));
}

static bool end_position(struct kingpt_text *text, struct puzzle_entry *entry, struct error *err)
{
    if (!puzzle_entry_add_step(entry, &text->board, text->move, err))
        return false;
    make_move(&text->board, text->move);
    text->in_position = text->has_board = text->has_move = false;
    return true;
}

static bool read_puzzle_line(struct kingpt_text *text, const char *line, struct puzzle_entry *entry,
                             struct error *err)
{
    if (text->in_position)
        return text->has_move && !strcmp(line, POSITION_END) ? end_position(text, entry, err)
                                                             : read_field(text, line, err);
    if (!text->in_puzzle)
        return fail(err, "expected " PUZZLE_START " or " POSITION_START ", not '%.60s'", line);
    text->in_position = !strcmp(line, POSITION_START);
    return text->in_position || !strcmp(line, PUZZLE_END) ||
           fail(err, "expected " POSITION_START " or " PUZZLE_END ", not '%.60s'", line);
}

enum line_status kingpt_text_read(struct kingpt_text *text, const char *line, struct puzzle_entry *entry,
                                  struct error *err)
{
    bool wrapped = !strcmp(line, PUZZLE_START);
    if (wrapped || (!text->in_puzzle && !strcmp(line, POSITION_START)))
        return begin_puzzle(text, wrapped, entry, err);

    enum line_status status = LINE_NOTHING;
    if (!text->broken && !read_puzzle_line(text, line, entry, err)) {
        text->broken = true;
        status = LINE_BAD;
    }
    if (strcmp(line, text->in_puzzle ? PUZZLE_END : POSITION_END) != 0)
        return status;
    if (!text->broken) {
        puzzle_entry_set_id(entry, NULL);
        puzzle_entry_guess_theme(entry, &text->board);
        status = LINE_PUZZLE;
    }
    *text = (struct kingpt_text){0};
    return status;
}
