#include "stream/stage.h"

#include <string.h>

#include "base/memory.h"
#include "base/parallel_map.h"
#include "stream/journal.h"

enum { BATCHES_PER_JOB = 8 };

struct batch {
    struct record *records, **usable;
    int count;
    long first;         /* the place of its first record in the input, from 0 */
    struct str *lines;  /* by record: what to write, unless it is bad */
    bool failed;        /* its work */
    struct error stuck; /* why the input or the work could not go on after these records */
};

/* A record that was finished in a batch that was not. */
struct salvage {
    long place;
    struct fingerprint input;
    struct str output;
};

struct run {
    struct filter *filter;
    const struct stage *stage;
    struct batch *batches;
    struct salvage *salvage;
    size_t salvage_count, salvage_capacity;
    bool stuck;
    struct str entry;
};

static bool read_batch(void *context, int slot)
{
    struct run *run = context;
    struct batch *batch = &run->batches[slot];
    batch->count = 0;
    batch->first = run->filter->read;
    if (run->stuck)
        return false;
    while (batch->count < run->stage->batch_size &&
           filter_read_line(run->filter, &batch->records[batch->count], &batch->stuck))
        batch->count++;
    run->stuck = batch->stuck.failed;
    return batch->count || run->stuck;
}

static bool recall(const struct run *run, long place, const struct record *record, struct str *line)
{
    for (const struct salvage *s = run->salvage; s && s < run->salvage + run->salvage_count; s++)
        if (s->place == place && !strcmp(s->input.hex, fingerprint_of(record->line.data).hex)) {
            str_append(line, s->output.data, s->output.length);
            return true;
        }
    return false;
}

static void work_batch(void *context, int slot, int worker)
{
    struct run *run = context;
    struct batch *batch = &run->batches[slot];
    int usable = 0;
    for (int i = 0; i < batch->count; i++) {
        struct record *record = &batch->records[i];
        record->salvaged = false;
        str_clear(&batch->lines[i]);
        if (record_parse(record) && !recall(run, batch->first + i, record, &batch->lines[i]))
            batch->usable[usable++] = record;
    }
    batch->failed =
        usable && !run->stage->work(run->stage->context, worker, batch->usable, usable, &batch->stuck);
    if (batch->failed) {
        int i = usable - 1;
        while (i && !batch->usable[i]->stuck)
            i--;
        error_prefix(&batch->stuck, "%s:%ld", batch->usable[i]->file, batch->usable[i]->line_number);
    }
    for (int i = 0; i < usable; i++) {
        struct record *record = batch->usable[i];
        if (!record->bad.failed && !record->left_out && (!batch->failed || record->salvaged))
            record_render(record, &batch->lines[record - batch->records]);
    }
}

static void write_outcome(struct filter *filter, const struct record *record, const struct str *line)
{
    if (record->bad.failed)
        filter_reject(filter, record);
    else if (!line->length)
        filter->skipped++;
    else
        filter_write_text(filter, line->data, line->length, 1);
}

static void journal_entry(struct run *run)
{
    struct error err = {0};
    if (!journal_append(run->filter->journal, run->entry.data, &err))
        die("%s", err.message);
}

/* A journal entry is one batch: {"batch":[{"input":FINGERPRINT,"output":LINE or "bad":CAUSE}, ...]}. */
static void journal_batch(struct run *run, const struct batch *batch)
{
    struct str *entry = &run->entry;
    str_clear(entry);
    emit_open(entry, NULL, '{');
    emit_open(entry, "batch", '[');
    for (int i = 0; i < batch->count; i++) {
        const struct record *record = &batch->records[i];
        if (record->bad.failed && !run->filter->skip_bad)
            return; /* the run stops here, and the record may be mended before the next */
        emit_open(entry, NULL, '{');
        emit_string(entry, "input", fingerprint_of(record->line.data).hex);
        if (record->bad.failed)
            emit_string(entry, "bad", record->bad.message);
        else
            emit_string(entry, "output", batch->lines[i].data);
        emit_close(entry, '}');
    }
    emit_close(entry, ']');
    emit_close(entry, '}');
    journal_entry(run);
}

/* Or it is {"place":N,"input":FINGERPRINT,"output":LINE}, which spares a rerun that record's work. */
static void journal_salvage(struct run *run, const struct batch *batch)
{
    for (int i = 0; i < batch->count; i++) {
        if (!batch->records[i].salvaged)
            continue;
        str_clear(&run->entry);
        emit_open(&run->entry, NULL, '{');
        emit_long(&run->entry, "place", batch->first + i);
        emit_string(&run->entry, "input", fingerprint_of(batch->records[i].line.data).hex);
        emit_string(&run->entry, "output", batch->lines[i].data);
        emit_close(&run->entry, '}');
        journal_entry(run);
    }
}

static void read_salvage(struct run *run, struct json entry)
{
    struct salvage s = {0};
    if (json_long(json_get(entry, "place"), &s.place) &&
        json_chars(json_get(entry, "input"), s.input.hex, sizeof s.input.hex) &&
        json_string(json_get(entry, "output"), &s.output)) {
        RESERVE(run->salvage, run->salvage_capacity, run->salvage_count + 1);
        run->salvage[run->salvage_count++] = s;
    }
}

static bool write_batch(void *context, int slot)
{
    struct run *run = context;
    const struct batch *batch = &run->batches[slot];
    if (run->filter->journal && !batch->stuck.failed)
        journal_batch(run, batch);
    if (run->filter->journal && batch->failed)
        journal_salvage(run, batch);
    for (int i = 0; i < batch->count && !batch->failed; i++)
        write_outcome(run->filter, &batch->records[i], &batch->lines[i]);
    filter_flush();
    if (batch->stuck.failed)
        die("%s", batch->stuck.message);
    return true;
}

/* Writes again what the journal holds, for as long as the input is the one that it was made from. */
static void replay(struct run *run)
{
    struct filter *filter = run->filter;
    struct record *record = &run->batches[0].records[0];
    struct str *line = &run->batches[0].lines[0];
    struct error err = {0};
    for (struct json entry; !err.failed && (entry = journal_next(run->filter->journal, &err)).doc;) {
        read_salvage(run, entry);
        for (struct json item = json_first(json_get(entry, "batch")); item.doc; item = json_next(item)) {
            if (!filter_read_line(filter, record, &err))
                break;
            if (!json_equals(json_get(item, "input"), fingerprint_of(record->line.data).hex))
                die("%s:%ld: not the record that %s has in this place; a journal resumes the same input only",
                    record->file, record->line_number, filter->journal_path);
            str_clear(line);
            record->bad.failed = !json_string(json_get(item, "output"), line);
            json_chars(json_get(item, "bad"), record->bad.message, sizeof record->bad.message);
            write_outcome(filter, record, line);
        }
    }
    if (err.failed)
        die("%s", err.message);
    if (filter->read)
        note("%s: resumed after %ld records", filter->journal_path, filter->read);
    emit_long(&filter->facts, "resumed", filter->read);
}

void stage_run(struct filter *filter, const struct stage *stage)
{
    int slots = stage->jobs == 1 ? 1 : stage->jobs * BATCHES_PER_JOB;
    struct run run = {filter, stage, .batches = xcalloc(slots, sizeof(struct batch))};
    for (struct batch *batch = run.batches; batch < run.batches + slots; batch++) {
        batch->records = xcalloc(stage->batch_size, sizeof *batch->records);
        batch->usable = xcalloc(stage->batch_size, sizeof *batch->usable);
        batch->lines = xcalloc(stage->batch_size, sizeof *batch->lines);
    }
    struct error err = {0};
    if (!filter_open_journal(filter, stage->settings, &err))
        die("%s", err.message);
    if (filter->journal)
        replay(&run);

    parallel_map_run(&(struct parallel_map){stage->jobs, slots, &run, read_batch, work_batch, write_batch});

    for (struct batch *batch = run.batches; batch < run.batches + slots; batch++) {
        for (int i = 0; i < stage->batch_size; i++) {
            record_free(&batch->records[i]);
            str_free(&batch->lines[i]);
        }
        free(batch->records);
        free(batch->usable);
        free(batch->lines);
    }
    free(run.batches);
    for (size_t i = 0; i < run.salvage_count; i++)
        str_free(&run.salvage[i].output);
    free(run.salvage);
    str_free(&run.entry);
}
