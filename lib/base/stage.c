#include "base/stage.h"

#include <string.h>

#include "base/journal.h"
#include "base/memory.h"
#include "base/ordered.h"

enum { BATCHES_PER_JOB = 8 };

struct batch {
    struct record *records, **usable;
    int count;
    struct str *lines;  /* by record: what to write, unless it is bad */
    struct error stuck; /* why the input or the work could not go on after these records */
};

struct run {
    struct filter *filter;
    const struct stage *stage;
    struct journal *journal;
    struct batch *batches;
    bool stuck;
    struct str entry;
};

static bool read_batch(void *context, int slot)
{
    struct run *run = context;
    struct batch *batch = &run->batches[slot];
    batch->count = 0;
    if (run->stuck)
        return false;
    while (batch->count < run->stage->batch_size &&
           filter_read_line(run->filter, &batch->records[batch->count], &batch->stuck))
        batch->count++;
    run->stuck = batch->stuck.failed;
    return batch->count || run->stuck;
}

static void work_batch(void *context, int slot, int worker)
{
    struct run *run = context;
    struct batch *batch = &run->batches[slot];
    int usable = 0;
    for (int i = 0; i < batch->count; i++)
        if (record_parse(&batch->records[i]))
            batch->usable[usable++] = &batch->records[i];
    if (usable && !run->stage->work(run->stage->context, worker, batch->usable, usable, &batch->stuck)) {
        int i = usable - 1;
        while (i && !batch->usable[i]->stuck)
            i--;
        error_prefix(&batch->stuck, "%s:%ld", batch->usable[i]->file, batch->usable[i]->line_number);
        batch->count = 0;
    }
    for (int i = 0; i < batch->count; i++) {
        str_clear(&batch->lines[i]);
        if (!batch->records[i].bad.failed && !batch->records[i].left_out)
            record_render(&batch->records[i], &batch->lines[i]);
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
    struct error err = {0};
    if (!journal_append(run->journal, entry->data, &err))
        die("%s", err.message);
}

static bool write_batch(void *context, int slot)
{
    struct run *run = context;
    const struct batch *batch = &run->batches[slot];
    if (run->journal && !batch->stuck.failed)
        journal_batch(run, batch);
    for (int i = 0; i < batch->count; i++)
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
    for (struct json entry; !err.failed && (entry = journal_next(run->journal, &err)).doc;)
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
    if (filter->journal_path) {
        struct error err = {0};
        if (!(run.journal = journal_open(filter->journal_path, stage->settings, &err)))
            die("%s", err.message);
        replay(&run);
    }

    ordered_run(&(struct ordered){stage->jobs, slots, &run, read_batch, work_batch, write_batch});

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
    str_free(&run.entry);
    journal_close(run.journal);
}
