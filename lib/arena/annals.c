#include "arena/annals.h"

#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "play/scoresheet.h"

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

static bool recall(struct annals *a, struct json entry, struct error *err)
{
    struct fingerprint id;
    if (!json_chars(json_get(entry, "game_id"), id.hex, sizeof id.hex))
        return fail(err, "not a game");
    if (!scoresheet_is_aborted(entry))
        key_set_add(&a->old_games, hash_string(0, id.hex));
    pgn_file_expect(&a->pgn, id.hex);
    a->recalled++;
    struct str record = {0};
    scoresheet_recall(entry, a->max_plies, &record);
    bool ok = pass_on(a, record.data, record.length, err);
    str_free(&record);
    return ok;
}

bool annals_open(struct annals *a, const char *settings, struct error *err)
{
    const char *path = a->filter->journal_path;
    a->record.file = path ? path : "the games";
    a->record.line_number = 1;
    if (path && (!a->dry_run || file_exists(path)) && !filter_open_journal(a->filter, settings, err))
        return false;
    struct journal *journal = a->filter->journal;
    for (struct json entry; journal && (entry = journal_next(journal, err)).doc;) {
        a->record.line_number = journal_line_number(journal) - 1;
        if (!recall(a, entry, err))
            return fail_in(err, "%s:%ld", path, journal_line_number(journal));
    }
    key_set_seal(&a->old_games);
    return !err->failed;
}

bool annals_has(const struct annals *a, const char *game_id)
{
    return key_set_has(&a->old_games, hash_string(0, game_id));
}

bool annals_add_game(struct annals *a, const char *record, struct error *err)
{
    struct journal *journal = a->filter->journal;
    return (!journal || (journal_append(journal, record, err) && journal_sync(journal, err))) &&
           pass_on(a, record, strlen(record), err);
}

void annals_close(struct annals *a)
{
    standings_free(&a->standings);
    record_free(&a->record);
    free(a->old_games.keys);
    pgn_file_free(&a->pgn);
}
