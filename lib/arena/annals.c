#include "arena/annals.h"

#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "play/scoresheet.h"

enum { CHARGE_VERSION = 1 };

static bool pass_on(struct annals *a, const char *text, size_t length, struct error *err)
{
    struct record *record = &a->record;
    str_clear(&record->line);
    str_append(&record->line, text, length);
    record->line_number++;
    if (!record_parse(record) || !standings_add(&a->standings, record))
        return fail(err, "%s", record->bad.message);
    if (a->dry_run)
        return true;
    if (!pgn_file_add(&a->pgn, json_root(&record->doc), a->filter->written + 1, err))
        return false;
    str_putc(&record->line, '\n');
    filter_write_text(a->filter, record->line.data, record->line.length, 1);
    filter_flush();
    return true;
}

static bool recall_charge(struct annals *a, struct json entry, struct error *err)
{
    long version;
    double dollars;
    if (!json_long(json_get(entry, "charge_version"), &version) || version > CHARGE_VERSION)
        return fail(err, "this charge needs a newer chesspipe");
    if (!json_double(json_get(entry, "dollars"), &dollars) || dollars < 0)
        return fail(err, "a charge needs dollars");
    a->spent += dollars;
    a->record.line_number++;
    return true;
}

static bool recall(struct annals *a, struct json entry, struct error *err)
{
    struct fingerprint id;
    int length;
    const char *source = json_source(entry, &length);
    if (json_get(entry, "charge_version").doc)
        return recall_charge(a, entry, err);
    if (!json_chars(json_get(entry, "game_id"), id.hex, sizeof id.hex))
        return fail(err, "not a game");
    if (!scoresheet_is_aborted(entry))
        key_set_add(&a->old_games, hash_string(0, id.hex));
    pgn_file_expect(&a->pgn, id.hex);
    a->recalled++;
    return pass_on(a, source, length, err);
}

bool annals_open(struct annals *a, const char *settings, struct error *err)
{
    const char *path = a->filter->journal_path;
    a->record.file = path ? path : "the games";
    a->record.line_number = 1;
    if (path && (!a->dry_run || file_exists(path)) && !(a->journal = journal_open(path, settings, err)))
        return false;
    struct json entry;
    for (long line = 2; a->journal && (entry = journal_next(a->journal, err)).doc; line++)
        if (!recall(a, entry, err))
            return fail_in(err, "%s:%ld", path, line);
    key_set_seal(&a->old_games);
    return !err->failed;
}

bool annals_has(const struct annals *a, const char *game_id)
{
    return key_set_has(&a->old_games, hash_string(0, game_id));
}

bool annals_add_game(struct annals *a, const char *record, struct error *err)
{
    return (!a->journal || (journal_append(a->journal, record, err) && journal_sync(a->journal, err))) &&
           pass_on(a, record, strlen(record), err);
}

bool annals_add_charge(struct annals *a, const char *player, double dollars, struct error *err)
{
    struct str entry = {0};
    emit_open(&entry, NULL, '{');
    emit_long(&entry, "charge_version", CHARGE_VERSION);
    emit_string(&entry, "player", player);
    emit_double(&entry, "dollars", dollars);
    emit_close(&entry, '}');
    a->record.line_number++;
    bool ok = !a->journal || journal_append(a->journal, entry.data, err);
    str_free(&entry);
    return ok;
}

void annals_close(struct annals *a)
{
    journal_close(a->journal);
    standings_free(&a->standings);
    record_free(&a->record);
    free(a->old_games.keys);
    pgn_file_free(&a->pgn);
}
