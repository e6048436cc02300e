#include "stream/journal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/version_check.h"

enum { JOURNAL_VERSION = 1, CHARGE_VERSION = 1 };

struct journal {
    char *path;
    FILE *file;
    struct str line;     /* the latest line read */
    struct json_doc doc; /* `line`, parsed */
    long line_number;
    off_t line_start;      /* the offset of `line`, where journal_truncate cuts */
    _Atomic double synced; /* clock_seconds() at the last sync */
    double old_charges;
};

/* Returns a setting's JSON text. A missing setting gives its default, or else "null". */
static const char *setting_text(struct json settings, struct json defaults, const char *name, int *length)
{
    struct json value = json_get(settings, name);
    const char *text = json_source(value.doc ? value : json_get(defaults, name), length);
    if (*length)
        return text;
    *length = (int)strlen("null");
    return "null";
}

/* Compares the stored and current value of each key of the object `keys`. */
static bool compare_keys(struct json keys, struct json stored, struct json current, struct json defaults,
                         struct error *err)
{
    for (struct json key = json_first(keys); key.doc; key = json_next(key)) {
        char name[64] = "";
        json_chars(key, name, sizeof name);
        int old_length, new_length;
        const char *old = setting_text(stored, defaults, name, &old_length);
        const char *new = setting_text(current, defaults, name, &new_length);
        if (old_length != new_length || memcmp(old, new, old_length) != 0)
            return fail(err, "it was made with %s %.*s, not %.*s", name, old_length, old, new_length, new);
    }
    return true;
}

bool settings_match(struct json stored, const char *current, const char *defaults, struct error *err)
{
    struct json_doc current_doc = {0}, defaults_doc = {0};
    bool ok = json_parse(&current_doc, current, strlen(current), err) &&
              json_parse(&defaults_doc, defaults, strlen(defaults), err) &&
              compare_keys(json_root(&current_doc), stored, json_root(&current_doc), json_root(&defaults_doc),
                           err) &&
              compare_keys(stored, stored, json_root(&current_doc), json_root(&defaults_doc), err);
    json_free(&current_doc);
    json_free(&defaults_doc);
    return ok;
}

bool journal_truncate(struct journal *journal, struct error *err)
{
    return (ftruncate(fileno(journal->file), journal->line_start) == 0 &&
            fseeko(journal->file, 0, SEEK_END) == 0) ||
           fail(err, "%s: %m", journal->path);
}

/* Reads the next line. Returns false at the end of the file, or if the line has no newline. */
static bool read_line(struct journal *journal)
{
    journal->line_start = ftello(journal->file);
    journal->line_number++;
    ssize_t length = getline(&journal->line.data, &journal->line.capacity, journal->file);
    journal->line.length = MAX(length, 0);
    return length > 0 && journal->line.data[length - 1] == '\n';
}

static bool read_charge(struct journal *journal, struct json entry, struct error *err)
{
    long version;
    double dollars;
    if (!json_long(json_get(entry, "charge_version"), &version))
        return fail(err, "charge_version is not a version");
    if (!version_check("charge_version", version, CHARGE_VERSION, err))
        return false;
    if (!json_double(json_get(entry, "dollars"), &dollars) || dollars < 0)
        return fail(err, "a charge needs dollars");
    journal->old_charges += dollars;
    return true;
}

struct json journal_next(struct journal *journal, struct error *err)
{
    while (read_line(journal)) {
        bool ok = json_parse(&journal->doc, journal->line.data, journal->line.length, err);
        if (ok && !json_get(json_root(&journal->doc), "charge_version").doc)
            return json_root(&journal->doc);
        if (!ok || !read_charge(journal, json_root(&journal->doc), err)) {
            error_prefix(err, "%s:%ld", journal->path, journal->line_number);
            return (struct json){0};
        }
    }
    if (ferror(journal->file))
        error_set(err, "%s: %m", journal->path);
    else
        journal_truncate(journal, err); /* removes an interrupted last line, if there is one */
    return (struct json){0};
}

long journal_line_number(const struct journal *journal)
{
    return journal->line_number;
}

double journal_old_charges(const struct journal *journal)
{
    return journal->old_charges;
}

bool journal_add_charge(struct journal *journal, const char *player, double dollars, struct error *err)
{
    struct str entry = {0};
    emit_open(&entry, NULL, '{');
    emit_long(&entry, "charge_version", CHARGE_VERSION);
    emit_string(&entry, "player", player);
    emit_double(&entry, "dollars", dollars);
    emit_close(&entry, '}');
    bool ok = journal_append(journal, entry.data, err);
    str_free(&entry);
    return ok;
}

static bool check_header(struct journal *journal, const char *settings, struct error *err)
{
    long version;
    struct json header = json_root(&journal->doc);
    if (!json_parse(&journal->doc, journal->line.data, journal->line.length, err) ||
        !json_long(json_get(header, "journal_version"), &version))
        return fail(err, "%s:1: not a chesspipe journal", journal->path);
    if (!version_check("journal_version", version, JOURNAL_VERSION, err))
        return fail_in(err, "%s:1", journal->path);
    if (!json_equals(json_get(header, "program"), program_name))
        return fail(err, "%s:1: another program's journal", journal->path);
    return settings_match(json_get(header, "settings"), settings, "{}", err) ||
           fail_in(err, "%s: cannot resume", journal->path);
}

static bool lock_and_read_header(struct journal *journal, const char *settings, struct error *err)
{
    if (!journal->file)
        return fail(err, "%s: %m", journal->path);
    struct stat status;
    if (fstat(fileno(journal->file), &status) != 0 || !S_ISREG(status.st_mode))
        return fail(err, "%s is not a plain file", journal->path);
    if (flock(fileno(journal->file), LOCK_EX | LOCK_NB) != 0)
        return fail(err, errno == EWOULDBLOCK ? "%s: in use by another process" : "%s: %m", journal->path);
    if (read_line(journal))
        return check_header(journal, settings, err);

    /* The file has no complete line. Write a new header, but only if the file is empty or holds the start of
     * an interrupted header; any other text is not ours to overwrite. */
    struct str header = {0};
    emit_open(&header, NULL, '{');
    emit_long(&header, "journal_version", JOURNAL_VERSION);
    bool ours = !journal->line.length ||
                !memcmp(journal->line.data, header.data, MIN(journal->line.length, header.length));
    emit_string(&header, "program", program_name);
    emit_raw(&header, "settings", settings);
    emit_close(&header, '}');
    bool ok = (ours || fail(err, "%s:1: not a chesspipe journal", journal->path)) &&
              journal_truncate(journal, err) && journal_append(journal, header.data, err);
    str_free(&header);
    return ok;
}

struct journal *journal_open(const char *path, const char *settings, struct error *err)
{
    struct journal *journal = xcalloc(1, sizeof *journal);
    journal->path = xstrdup(path);
    journal->file = fopen(path, "a+e");
    if (lock_and_read_header(journal, settings, err))
        return journal;
    journal_close(journal);
    return NULL;
}

struct json journal_peek_settings(const char *path, struct json_doc *doc)
{
    struct stat status; /* opening a FIFO could block */
    struct journal journal = {.file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re")
                                                                                          : NULL};
    if (!journal.file)
        return (struct json){0};
    bool whole = read_line(&journal);
    fclose(journal.file);
    str_free(&doc->file);
    doc->file = journal.line;
    if (!whole || !json_parse(doc, doc->file.data, doc->file.length, &(struct error){0}))
        return (struct json){0};
    return json_get(json_root(doc), "settings");
}

bool journal_sync(struct journal *journal, struct error *err)
{
    journal->synced = clock_seconds();
    return fdatasync(fileno(journal->file)) == 0 || fail(err, "%s: %m", journal->path);
}

bool journal_append(struct journal *journal, const char *entry, struct error *err)
{
    if (fprintf(journal->file, "%s\n", entry) < 0 || fflush(journal->file) != 0)
        return fail(err, "%s: %m", journal->path);
    return clock_seconds() - journal->synced < 1 || journal_sync(journal, err);
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    if (journal->file) {
        fdatasync(fileno(journal->file));
        fclose(journal->file);
    }
    str_free(&journal->line);
    json_free(&journal->doc);
    free(journal->path);
    free(journal);
}
