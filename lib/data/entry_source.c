#include "data/entry_source.h"

#include <string.h>

#include "base/file.h"
#include "base/input.h"
#include "data/kingpt_text.h"
#include "data/lichess_csv.h"

struct source {
    struct filter *filter;
    struct input *input;
    struct record record; /* for its line, and to say what is wrong with that */
    struct puzzle_entry entry;
    long too_short;
    void (*take)(void *context, const struct puzzle_entry *entry);
    void *context;
};

static bool is_full(const struct filter *filter)
{
    return filter->limit && filter->read == filter->limit;
}

/* The next line that is not blank, less the spaces at its end. */
static bool next_line(struct source *source)
{
    struct str *line = &source->record.line;
    struct error *err = &source->record.bad;
    err->failed = false;
    while (!is_full(source->filter) && input_line(source->input, line, err)) {
        str_putc(line, '\n');
        filter_saw_input(source->filter, line->data, line->length);
        drop_bom(line); /* where `cat` has joined two files */
        line->length--;
        while (line->length && (line->data[line->length - 1] == ' ' || line->data[line->length - 1] == '\r'))
            line->length--;
        line->data[line->length] = '\0';
        source->record.line_number = input_line_number(source->input);
        size_t stop = strcspn(line->data, "\r");
        if (stop < line->length)
            die("%s:%ld: not text %s", source->record.file, source->record.line_number,
                line->data[stop] ? "with LF or CRLF at the ends of its lines"
                                 : "in UTF-8: it has a NUL byte");
        if (line->length)
            return true;
    }
    if (err->failed)
        die("%s", err->message);
    return false;
}

static void settle(struct source *source, enum line_outcome outcome)
{
    if (outcome == LINE_NOTHING)
        return;
    source->filter->read++;
    if (outcome == LINE_BAD)
        filter_reject(source->filter, &source->record);
    else if (source->entry.head.length)
        source->take(source->context, &source->entry);
    else
        source->too_short++;
}

/* Both begin with the first line in hand. */
static void read_csv(struct source *source)
{
    struct record *record = &source->record;
    struct lichess_csv *csv = lichess_csv_open(record->line.data);
    do
        settle(source, lichess_csv_read(csv, &record->line, &source->entry, &record->bad));
    while (next_line(source));
    lichess_csv_close(csv);
}

static void read_text(struct source *source)
{
    struct record *record = &source->record;
    struct kingpt_text text = {0};
    do
        settle(source, kingpt_text_read(&text, record->line.data, &source->entry, &record->bad));
    while (next_line(source));
    if (!is_full(source->filter) && !input_was_cut(source->input) &&
        !kingpt_text_may_end(&text, &record->bad))
        settle(source, LINE_BAD);
}

void read_entries(struct filter *filter, void (*take)(void *context, const struct puzzle_entry *entry),
                  void *context)
{
    struct source source = {filter, .take = take, .context = context};
    struct error err = {0};
    while (!is_full(filter) && (source.input = filter_next_input(filter, &err))) {
        source.record.file = input_name(source.input);
        if (!next_line(&source))
            continue;
        if (*source.record.line.data == '{')
            die("%s:%ld: this is JSON, not Lichess's CSV or KinGPT's text; records need no puzzle-read",
                source.record.file, source.record.line_number);
        (is_kingpt_text(source.record.line.data) ? read_text : read_csv)(&source);
    }
    if (err.failed)
        die("%s", err.message);
    if (source.too_short)
        note("skipped %ld with no move for the solver", source.too_short);
    filter->skipped += source.too_short;
    record_free(&source.record);
    str_free(&source.entry.text);
}
