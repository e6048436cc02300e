#include "text/packer.h"

#include <limits.h>

#include "base/memory.h"

static bool tokenize(struct packer *p, struct record *record, struct position *position)
{
    struct scored_moves moves;
    if (!position_read(record, position) || !position_target(record, position, p->target, &moves))
        return false;
    bool scored =
        p->target == TARGET_SCORES ||
        (position->teacher.count && (p->target == TARGET_FIRST_PRESENT || p->target == TARGET_TEACHER));
    moves.count = MIN(moves.count, (int)p->multipv);
    p->tokens.objective = p->objective;
    const struct prompt_input input = {position->board, move_history_read(record_get(record, "history"))};
    if (!token_record_make(&p->tokens, &p->encoder, &input, &moves, scored, &record->bad))
        return false;
    int path = token_record_longest_path(&p->tokens);
    if (path > p->max_tokens)
        return fail(&record->bad, "the prompt and its answer have %d tokens, and --max-tokens is %ld", path,
                    p->max_tokens);
    p->longest = MAX(p->longest, path);
    return true;
}

static void show(const struct packer *p, struct filter *filter, const struct position *position)
{
    struct str text = {0};
    token_record_show(&p->tokens, p->encoder.tokenizer, position->id, &text);
    filter_write_text(filter, text.data, text.length, 1);
    str_free(&text);
}

static void pack(struct packer *p, struct filter *filter, struct record *record)
{
    enum split split;
    struct position position;
    if (!record_split(record, &split) || (split != SPLIT_TEST && !tokenize(p, record, &position))) {
        filter_reject(filter, record);
    } else if (split == SPLIT_TEST) {
        p->test_records++;
        if (!p->show)
            filter_write(filter, record);
    } else if (p->show) {
        show(p, filter, &position);
    } else {
        position_add_id(record, &position);
        token_record_emit(&p->tokens, &record->added);
        filter_write(filter, record);
    }
}

void packer_run(struct packer *p, struct filter *filter)
{
    /* Test records are not shown, so under --show the limit counts the output instead of the input. */
    long limit = filter->limit, max_written = p->show && limit ? limit : LONG_MAX;
    if (p->show)
        filter->limit = 0;
    for (struct record *record; filter->written < max_written && (record = filter_next(filter));)
        pack(p, filter, record);
    filter->limit = limit; /* for the manifest */
    token_record_free(&p->tokens);
    emit_string(&filter->facts, "tokenizer", tokenizer_hash(p->encoder.tokenizer));
    emit_string(&filter->facts, "template", p->encoder.template);
    emit_long(&filter->facts, "longest_path", p->longest);
    emit_long(&filter->facts, "test_records", p->test_records);
}
