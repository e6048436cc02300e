#include "data/leaks.h"

#include "base/key_set.h"
#include "base/memory.h"
#include "chess/position.h"
#include "chess/symmetry.h"

enum likeness { SAME, COLOUR_FLIPPED, MIRROR_IMAGE, SAME_GAME, UNLIKE };

struct guard {
    const struct leak_settings *plan;
    struct key_set held_out[SPLIT_COUNT]; /* positions */
    struct key_set games[SPLIT_COUNT];    /* games and puzzles that a `split` field holds out */
    bool mirrored;                        /* mirror images were looked for */
    long dropped[UNLIKE];
};

/* A file of test positions need not say that it is one. */
static bool read_held_split(const struct leak_settings *plan, struct record *record, enum split *split)
{
    *split = SPLIT_TEST;
    return plan->ignore_splits || !json_present(record_get(record, "split")) || record_split(record, split);
}

/* Has `perturb --mirror` changed it? Its mirror image is then the same problem. */
static bool was_mirrored(const struct record *record)
{
    for (struct json item = json_first(record_get(record, "perturbations")); item.doc; item = json_next(item))
        if (json_equals(item, "mirror"))
            return true;
    return false;
}

/* A record that names its split stands for its whole game or puzzle, since those are what is divided. */
static bool hold_record(struct guard *guard, struct record *record, enum split split)
{
    struct board board;
    uint64_t game;
    if (!position_read_board(record, &board) || !position_read_game(record, &game))
        return false;
    key_set_add(&guard->held_out[split], board_key(&board));
    if (was_mirrored(record) && has_symmetry(&board, MIRRORED)) {
        board = transform_board(&board, MIRRORED);
        key_set_add(&guard->held_out[split], board_key(&board));
    }
    struct json label = record_get(record, "split");
    if (game && (json_equals(label, "validation") || json_equals(label, "test")))
        key_set_add(&guard->games[split], game);
    return true;
}

static void hold_file(struct guard *guard, struct filter *filter, const char *path)
{
    struct command command = {.files = {&path, 1}};
    struct filter aside = filter_secondary(&command);
    if (filter->manifest_path)
        filter_hash_input(&aside);
    long held = 0;
    for (struct record *record; (record = filter_next(&aside));) {
        enum split split;
        if (!read_held_split(guard->plan, record, &split) ||
            (split != SPLIT_TRAIN && !hold_record(guard, record, split)))
            filter_reject(&aside, record);
        held += split != SPLIT_TRAIN;
    }
    if (!aside.read)
        die("%s has no records", path);
    if (!held)
        die("%s holds nothing out: every record's split is train; --ignore-splits takes them all", path);
    emit_open(&filter->facts, NULL, '{');
    emit_string(&filter->facts, "file", path);
    emit_string(&filter->facts, "sha256", filter_input_sum(&aside).hex);
    emit_long(&filter->facts, "held_out", held);
    emit_close(&filter->facts, '}');
    filter_free(&aside);
}

/* Test outranks validation, which outranks train. */
static bool is_outranked(const struct key_set sets[SPLIT_COUNT], uint64_t key, enum split own)
{
    for (int split = (int)own + 1; split < SPLIT_COUNT; split++)
        if (key_set_has(&sets[split], key))
            return true;
    return false;
}

static bool twin_is_outranked(const struct guard *guard, const struct board *board, enum symmetry symmetry,
                              enum split own)
{
    if (!has_symmetry(board, symmetry))
        return false;
    struct board twin = transform_board(board, symmetry);
    return is_outranked(guard->held_out, board_key(&twin), own);
}

static enum likeness likeness_of(const struct guard *guard, const struct board *board, uint64_t game,
                                 bool mirrored, enum split own)
{
    if (is_outranked(guard->held_out, board_key(board), own))
        return SAME;
    if (twin_is_outranked(guard, board, FLIPPED, own))
        return COLOUR_FLIPPED;
    if (mirrored && (twin_is_outranked(guard, board, MIRRORED, own) ||
                     twin_is_outranked(guard, board, FLIPPED_AND_MIRRORED, own)))
        return MIRROR_IMAGE;
    return is_outranked(guard->games, game, own) ? SAME_GAME : UNLIKE;
}

static void sift(struct guard *guard, struct filter *filter)
{
    for (struct record *record; (record = filter_next(filter));) {
        struct board board;
        uint64_t game;
        enum split split = SPLIT_TRAIN;
        if (!position_read_board(record, &board) || !position_read_game(record, &game) ||
            (!guard->plan->ignore_splits && !record_split(record, &split))) {
            filter_reject(filter, record);
            continue;
        }
        bool mirrored = guard->plan->mirrored || was_mirrored(record);
        guard->mirrored |= mirrored;
        enum likeness likeness = likeness_of(guard, &board, game, mirrored, split);
        if (likeness != UNLIKE) {
            guard->dropped[likeness]++;
            continue;
        }
        str_putc(&record->line, '\n');
        filter_write_text(filter, record->line.data, record->line.length, 1);
    }
    filter_flush();
}

static void tell_dropped(const struct guard *guard, struct filter *filter)
{
    const long *dropped = guard->dropped;
    long total = dropped[SAME] + dropped[COLOUR_FLIPPED] + dropped[MIRROR_IMAGE] + dropped[SAME_GAME];
    bool by_game = guard->games[SPLIT_VALIDATION].count || guard->games[SPLIT_TEST].count;
    filter->skipped += total;
    struct str text = {0};
    str_printf(&text, "dropped %ld: %ld the same as a held-out position, %ld colour-flipped", total,
               dropped[SAME], dropped[COLOUR_FLIPPED]);
    if (guard->mirrored)
        str_printf(&text, ", %ld mirrored", dropped[MIRROR_IMAGE]);
    if (by_game)
        str_printf(&text, ", %ld others of a held-out game or puzzle", dropped[SAME_GAME]);
    note("%s", text.data);
    str_free(&text);
    emit_open(&filter->facts, "leaks", '{');
    emit_long(&filter->facts, "dropped", total);
    emit_long(&filter->facts, "same", dropped[SAME]);
    emit_long(&filter->facts, "flipped", dropped[COLOUR_FLIPPED]);
    if (guard->mirrored)
        emit_long(&filter->facts, "mirrored", dropped[MIRROR_IMAGE]);
    else
        emit_null(&filter->facts, "mirrored");
    if (by_game)
        emit_long(&filter->facts, "same_game", dropped[SAME_GAME]);
    emit_close(&filter->facts, '}');
}

void write_without_leaks(struct filter *filter, const struct leak_settings *plan)
{
    struct guard guard = {plan, .mirrored = plan->mirrored};
    emit_open(&filter->facts, "against", '[');
    for (int i = 0; i < plan->against.count; i++)
        hold_file(&guard, filter, plan->against.items[i]);
    emit_close(&filter->facts, ']');
    for (int split = 0; split < SPLIT_COUNT; split++) {
        key_set_seal(&guard.held_out[split]);
        key_set_seal(&guard.games[split]);
    }
    sift(&guard, filter);
    tell_dropped(&guard, filter);
    for (int split = 0; split < SPLIT_COUNT; split++) {
        free(guard.held_out[split].keys);
        free(guard.games[split].keys);
    }
}
