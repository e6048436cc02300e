/* A record: one line of JSONL on its way through a filter. */
#pragma once

#include "base/emit.h"

struct record {
    struct str line; /* as read */
    struct json_doc doc;
    const char *file;
    long line_number;

    /* An open object for the filter's own fields: emit_long(&record->added, "regret_cp", 35). */
    struct str added;
    struct json_doc added_doc;
    size_t unwritten; /* the start of `added`, where record_drop names its fields */

    bool left_out;    /* a stage is to count the record as skipped, and write nothing */
    bool stuck;       /* a stage that cannot go on is to name this record, and not its batch's first */
    bool salvaged;    /* and is to keep this one in its journal, since the work on it was finished */
    struct error bad; /* set by whoever finds the record unusable */
};

/* Parses record->line, and begins `added`. On failure, sets record->bad. */
bool record_parse(struct record *record);
void record_free(struct record *record);

/* Says on stderr if a line of JSON has "Split", say, and no "split": it would pass for an unknown field. */
void note_miscased_fields(const char *line, const char *file, long line_number);

struct json record_get(const struct record *record, const char *field);

/* Appends the finished line to `out`: the fields as they were written, then the added ones. An added field
 * removes its older self, and with it the fields that were derived from that. Call it once. */
void record_render(struct record *record, struct str *out);

/* Begins `added` again, for a record that is written more than once. */
void record_forget_added(struct record *record);

/* Removes a field as replacing it would, but writes nothing in its place. Call it before adding any field. */
void record_drop(struct record *record, const char *field);

/* The same, for what a player, a judge or a tokenizer made of the position. */
void record_drop_results(struct record *record);

#define SPLIT_WORDS "train|validation|test"
enum split { SPLIT_TRAIN, SPLIT_VALIDATION, SPLIT_TEST, SPLIT_COUNT };
const char *split_name(enum split split);

/* The `split` field; without one, train. On failure, sets record->bad. */
bool record_split(struct record *record, enum split *split);
