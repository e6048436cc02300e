#include "data/perturb.h"

#include <string.h>

#include "base/hash.h"
#include "base/key_set.h"
#include "base/memory.h"
#include "chess/move_history.h"
#include "chess/position.h"
#include "chess/symmetry.h"
#include "stream/spool.h"

enum {
    FIRST_MOVE_NUMBER = 11, /* late enough for any of these clocks */
    MOVE_NUMBERS = 50,
    CLOCKS = 20,
    CLOCK_THAT_MATTERS = 40, /* from here on, the fifty-move rule may decide what is best */
};

/* One of the `count` numbers from `first` on, but not `old`. */
static int another(struct rng *rng, int first, int count, int old)
{
    int drawn;
    do
        drawn = first + (int)rng_below(rng, count);
    while (drawn == old);
    return drawn;
}

static void change_counters(struct board *board, uint64_t seed)
{
    struct rng rng = {seed};
    bool clock_is_free = board->en_passant == NO_SQUARE && board->halfmove_clock < CLOCK_THAT_MATTERS;
    if (clock_is_free)
        board->halfmove_clock = another(&rng, 0, CLOCKS, board->halfmove_clock);
    int first = MAX(FIRST_MOVE_NUMBER, board->halfmove_clock / 2 + 2);
    board->move_number = another(&rng, first, MOVE_NUMBERS, board->move_number);
}

static bool emit_twin_move(struct json value, enum symmetry symmetry, const char *key, struct str *out)
{
    char text[sizeof(struct move_text)];
    struct move move;
    if (!json_chars(value, text, sizeof text) || !uci_move_parse(text, strlen(text), &move))
        return false;
    emit_string(out, key, uci_of(transform_move(move, symmetry)).text);
    return true;
}

/* A field of one move, or a `solution` that is a line. */
static bool map_answer(struct record *record, const struct position *position, enum target source,
                       const char *field, enum symmetry symmetry)
{
    struct json value = record_get(record, field);
    struct scored_moves target;
    if (!json_present(value))
        return true;
    if (!position_target(record, position, source, &target))
        return false;
    if (json_type(value) != JSON_ARRAY)
        return emit_twin_move(value, symmetry, field, &record->added);
    emit_open(&record->added, field, '[');
    for (struct json item = json_first(value); item.doc; item = json_next(item))
        if (!emit_twin_move(item, symmetry, NULL, &record->added))
            return fail(&record->bad, "%s: not a list of UCI moves", field);
    emit_close(&record->added, ']');
    return true;
}

static void map_history(struct record *record, enum symmetry symmetry)
{
    struct json list = record_get(record, "history");
    if (move_history_read(list).unknown)
        return;
    emit_open(&record->added, "history", '[');
    for (struct json item = json_first(list); item.doc; item = json_next(item))
        emit_twin_move(item, symmetry, NULL, &record->added);
    emit_close(&record->added, ']');
}

static void copy_field(struct record *record, const char *to, const char *from)
{
    if (record_get(record, from).doc)
        emit_copy(&record->added, to, record_get(record, from));
}

/* It is still that teacher's label, so the fields that a new one would remove are written again. */
static void map_teacher(struct record *record, struct scored_moves teacher, enum symmetry symmetry)
{
    if (!teacher.count)
        return;
    for (int i = 0; i < teacher.count; i++)
        teacher.moves[i].move = transform_move(teacher.moves[i].move, symmetry);
    position_emit_teacher(&teacher, &record->added);
    copy_field(record, "teacher_id", "teacher_id");
    copy_field(record, "teacher_depth", "teacher_depth");
}

static const char *const sided_fields[] = {"white_rating", "black_rating", "white_eval_cp"};

static void swap_sides(struct record *record)
{
    copy_field(record, "white_rating", "black_rating");
    copy_field(record, "black_rating", "white_rating");
    double score;
    if (json_double(record_get(record, "white_eval_cp"), &score))
        emit_double(&record->added, "white_eval_cp", 0 - score);
    struct json result = record_get(record, "result");
    if (json_equals(result, "1-0") || json_equals(result, "0-1"))
        emit_string(&record->added, "result", json_equals(result, "1-0") ? "0-1" : "1-0");
}

static void emit_board(struct record *record, const struct board *board)
{
    emit_string(&record->added, "fen", fen_of(board).text);
    if (json_present(record_get(record, "ply")))
        emit_long(&record->added, "ply", board_ply(board));
    if (json_present(record_get(record, "phase")))
        emit_string(&record->added, "phase", phase_name(board_phase(board)));
}

/* The changes so far: those of an earlier run, then these. */
static void emit_changes(struct record *record, const struct perturb_settings *plan)
{
    const bool made[] = {plan->flip, plan->mirror, plan->counters};
    static const char *const names[] = {"flip", "mirror", "counters"};
    struct json earlier = record_get(record, "perturbations");
    emit_open(&record->added, "perturbations", '[');
    for (struct json item = json_first(earlier); item.doc; item = json_next(item))
        emit_copy(&record->added, NULL, item);
    for (int i = 0; i < LENGTH(names); i++)
        if (made[i])
            emit_string(&record->added, NULL, names[i]);
    emit_close(&record->added, ']');
}

static bool change(struct record *record, const struct position *position,
                   const struct perturb_settings *plan)
{
    enum symmetry symmetry = (plan->flip ? FLIPPED : NO_SYMMETRY) | (plan->mirror ? MIRRORED : NO_SYMMETRY);
    struct board board = transform_board(&position->board, symmetry);
    if (plan->counters)
        change_counters(&board, hash_string(plan->seed, position->id));
    record_drop_results(record);
    for (int i = 0; plan->flip && i < LENGTH(sided_fields); i++)
        record_drop(record, sided_fields[i]);

    position_add_id(record, position);
    emit_board(record, &board);
    map_teacher(record, position->teacher, symmetry);
    map_history(record, symmetry);
    if (plan->flip)
        swap_sides(record);
    emit_changes(record, plan);
    return map_answer(record, position, TARGET_MOVE, "target_move", symmetry) &&
           map_answer(record, position, TARGET_SOLUTION, "solution", symmetry) &&
           map_answer(record, position, TARGET_PLAYED, "played", symmetry);
}

/* 0 for a record that is in no puzzle. */
static uint64_t puzzle_of(const struct record *record)
{
    struct json id = record_get(record, "puzzle_id");
    int length;
    const char *text = json_source(id, &length);
    return json_present(id) ? hash_bytes(0, text, length) : 0;
}

struct mirror {
    struct spool *spool;
    struct key_set spoilt; /* the puzzles in which some position has no mirror image */
    long left_out;
};

static void write_whole_puzzles(struct filter *filter, struct mirror *mirror, struct str *line)
{
    uint64_t puzzle;
    key_set_seal(&mirror->spoilt);
    for (spool_rewind(mirror->spool); spool_next(mirror->spool, &puzzle, line);)
        if (key_set_has(&mirror->spoilt, puzzle))
            mirror->left_out++;
        else
            filter_write_text(filter, line->data, line->length, 1);
    filter_flush();
    note("left out %ld that have no mirror image, or whose puzzle has none", mirror->left_out);
    filter->skipped += mirror->left_out;
}

static void take(struct filter *filter, struct record *record, const struct perturb_settings *plan,
                 struct mirror *mirror, struct str *line)
{
    struct position position;
    uint64_t puzzle = puzzle_of(record);
    bool usable = position_read(record, &position);
    if (usable && plan->mirror && !has_symmetry(&position.board, MIRRORED)) {
        mirror->left_out++;
    } else if (!usable || !change(record, &position, plan)) {
        filter_reject(filter, record);
    } else {
        if (plan->originals && record_parse(record)) /* which forgets the changes */
            position_add_id(record, &position);
        str_clear(line);
        record_render(record, line);
        if (plan->mirror)
            spool_put(mirror->spool, &puzzle, line);
        else
            filter_write_text(filter, line->data, line->length, 1);
        return;
    }
    if (puzzle)
        key_set_add(&mirror->spoilt, puzzle);
}

void write_perturbed(struct filter *filter, const struct perturb_settings *plan)
{
    struct mirror mirror = {.spool = plan->mirror ? spool_open(sizeof(uint64_t)) : NULL};
    struct str line = {0};
    for (struct record *record; (record = filter_next(filter));)
        take(filter, record, plan, &mirror, &line);
    if (plan->mirror) {
        write_whole_puzzles(filter, &mirror, &line);
        spool_close(mirror.spool);
    }
    emit_long(&filter->facts, "left_out", mirror.left_out);
    free(mirror.spoilt.keys);
    str_free(&line);
}
