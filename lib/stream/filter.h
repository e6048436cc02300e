/* The shell of every program: records in, records out, counts on stderr and a manifest at the end.
 * docs/records.md states the contract that it keeps. On a failure it ends the program. */
#pragma once

#include "base/digest.h"
#include "base/options.h"
#include "base/progress.h"
#include "stream/record.h"

struct filter { /* zeroed at first */
    bool skip_bad;
    bool growing;     /* files may be still being written: filter_next passes over a torn last line */
    bool reads_dumps; /* its input is downloaded, so an archive may be cut off; see input_allow_cut */
    long limit;       /* 0 for none */
    const char *manifest_path, *journal_path;

    const char *unit; /* what `read` counts; "records" if not set */
    long read, written, skipped;

    /* An open object. What is emitted here (engine, model, device, telemetry) goes into the manifest. */
    struct str facts;

    struct journal *journal; /* after filter_open_journal, if --journal was given; else NULL */

    /* Private. */
    const struct command *command;
    struct input *input;
    int next_file, file_looked_at;
    long rejected;
    struct digest *input_digest, *output_digest;
    struct sha256 input_sum;
    struct record current;
    struct str rendered;
    struct progress progress;
};

// clang-format off
#define OPT_MANIFEST(f) \
    OPT_OUTPUT("manifest", &(f)->manifest_path, "write provenance and telemetry here")
#define OPT_JOURNAL(f) \
    OPT_OUTPUT("journal", &(f)->journal_path, "log finished work here, and resume from it")
#define OPT_RECORDS(f) \
    OPT_LONG("limit", &(f)->limit, 1, OPTION_HUGE, "read at most N records"), \
    OPT_FLAG("skip-bad", &(f)->skip_bad, "count a bad record and go on, instead of stopping")
#define OPT_FILTER(f) OPT_RECORDS(f), OPT_MANIFEST(f)
// clang-format on

/* Parses the command line. `command` must outlive the filter. */
void filter_begin(struct filter *filter, struct command *command, int argc, char **argv);

/* Opens --journal, if it was given, as journal_open does. The filter closes it at its end. */
bool filter_open_journal(struct filter *filter, const char *settings, struct error *err);

/* Writes the manifest, closes stdout and gives the closing count. Returns main's status. */
int filter_end(struct filter *filter);

/* A second reader, for filter_next on files that an option names. They must be whole: a bad record
 * ends the program. Only `files` of the command is used. */
struct filter filter_secondary(const struct command *command);
void filter_free(struct filter *filter); /* for such a reader; filter_end frees the main one */

/* The next record, borrowed until the next call; NULL at the end. Blank lines are passed over. */
struct record *filter_next(struct filter *filter);

/* Which of the files named that record came from, counting from 0. */
static inline int filter_file_index(const struct filter *filter)
{
    return filter->next_file - 1;
}

/* Reports record->bad with its file and line. Returns only under --skip-bad, and even then the program fails
 * in the end if every record was bad. */
void filter_reject(struct filter *filter, const struct record *record);

void filter_write(struct filter *filter, struct record *record);

/* Writes ready text that holds `count` records. A closed pipe ends the program quietly, with status 0. */
void filter_write_text(struct filter *filter, const char *text, size_t length, long count);
void filter_flush(void);

/* The SHA-256 of the records read (each with one LF): ask before the first, and collect after the last. */
void filter_hash_input(struct filter *filter);
struct sha256 filter_input_sum(struct filter *filter);

/* For input that is not JSONL: opens the next file named, else stdin. NULL after the last, or if err is set.
 * The filter closes it. Such a reader keeps `read` and `skipped` itself, and passes on what it has read. */
struct input *filter_next_input(struct filter *filter, struct error *err);
void filter_saw_input(struct filter *filter, const char *bytes, size_t length);

/* The next line into a record of the caller's, not yet parsed. False at the end, or if err is set. */
bool filter_read_line(struct filter *filter, struct record *record, struct error *err);
