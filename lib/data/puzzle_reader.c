#include "data/puzzle_reader.h"

#include <string.h>

#include "data/kingpt_text.h"
#include "data/lichess_csv.h"
#include "stream/input.h"

enum { MAX_TITLE_LINES = 100 };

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
    while (!is_full(source->filter) && input_text_line(source->input, line, err)) {
        str_putc(line, '\n');
        filter_saw_input(source->filter, line->data, line->length);
        line->length--;
        while (line->length && line->data[line->length - 1] == ' ')
            line->length--;
        line->data[line->length] = '\0';
        source->record.line_number = input_line_number(source->input);
        if (!is_empty_row(line->data))
            return true;
    }
    if (err->failed)
        die("%s", err->message);
    return false;
}

static void settle(struct source *source, enum line_status outcome)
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

static bool has_board(const char *line)
{
    int ranks = 1;
    for (; (line = strchr(line, '/')); line++)
        ranks += line[1] && strchr("12345678pnbrqkPNBRQK", line[1]);
    return ranks >= 8;
}

static bool ends_title(const struct str *line)
{
    return *line->data == '{' || is_kingpt_text(line->data) || is_lichess_header(line);
}

/* Lines with no board are a title if a header follows. If not, they are bad rows: one may be a header whose
 * names we do not know. False at the file's end. */
static bool pass_title(struct source *source)
{
    struct record *record = &source->record;
    long lines[MAX_TITLE_LINES];
    int count = 0;
    bool more;
    while ((more = next_line(source)) && !ends_title(&record->line) && !has_board(record->line.data) &&
           count < MAX_TITLE_LINES)
        lines[count++] = record->line_number;
    if (count && more && ends_title(&record->line)) {
        note("%s: what is above line %ld is taken for a title", record->file, record->line_number);
        return true;
    }
    struct record row = {.file = record->file};
    error_set(&row.bad, NEITHER_HEADER_NOR_ROW);
    for (int i = 0; i < count && !is_full(source->filter); i++) {
        row.line_number = lines[i];
        source->filter->read++;
        filter_reject(source->filter, &row);
    }
    return more && !is_full(source->filter);
}

/* Both begin with the first line in hand. */
static void read_csv(struct source *source)
{
    struct record *record = &source->record;
    struct lichess_csv *csv = lichess_csv_open(&record->line);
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

void read_puzzles(struct filter *filter, void (*take)(void *context, const struct puzzle_entry *entry),
                  void *context)
{
    struct source source = {filter, .take = take, .context = context};
    struct error err = {0};
    while (!is_full(filter) && (source.input = filter_next_input(filter, &err))) {
        source.record.file = input_name(source.input);
        if (!pass_title(&source))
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
