#include "play/ledger.h"

#include <search.h>
#include <string.h>

#include "base/memory.h"
#include "base/version_check.h"
#include "play/scoresheet.h"

/* An old game is its id, a NUL and its record, so that it sorts as its id does. */
static int by_id(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool remember(struct ledger *l, struct json entry, struct error *err)
{
    struct fingerprint id;
    long version;
    if (!json_chars(json_get(entry, "game_id"), id.hex, sizeof id.hex) ||
        !json_long(json_get(entry, "game_version"), &version))
        return fail(err, "not a game");
    if (!version_check("game_version", version, GAME_VERSION, err))
        return false;
    if (scoresheet_is_aborted(entry)) /* it is played again */
        return true;
    struct str record = {0};
    scoresheet_recall(entry, l->max_plies, &record);
    char *game = xformat("%s%c%s", id.hex, '\0', record.data), **kept = tsearch(game, &l->old_games, by_id);
    str_free(&record);
    if (!kept || *kept != game)
        free(game);
    return kept || fail(err, "out of memory");
}

bool ledger_open(struct ledger *l, const char *settings, struct error *err)
{
    if (!filter_open_journal(l->filter, settings, err))
        return false;
    struct journal *journal = l->filter->journal;
    for (struct json entry; journal && (entry = journal_next(journal, err)).doc;)
        if (!remember(l, entry, err))
            return fail_in(err, "%s:%ld", l->filter->journal_path, journal_line_number(journal));
    return !err->failed;
}

long ledger_place(struct ledger *l)
{
    RESERVE(l->waiting, l->capacity, l->places + 1);
    l->waiting[l->places] = NULL;
    return l->places++;
}

static bool pass_on(struct ledger *l, const char *line, struct error *err)
{
    if (!json_parse(&l->doc, line, strlen(line), err) ||
        !pgn_file_add(&l->pgn, json_root(&l->doc), l->games_before + l->written + 1, err))
        return false;
    if (l->write)
        return l->write(l->context, json_root(&l->doc), err);
    filter_write_text(l->filter, line, strlen(line), 1);
    return true;
}

static bool fill(struct ledger *l, long place, const char *record, double *points, struct error *err)
{
    if (!json_parse(&l->doc, record, strlen(record), err))
        return false;
    *points = scoresheet_points(json_root(&l->doc));
    l->waiting[place] = xformat("%s\n", record);
    for (char *next; l->written < l->places && (next = l->waiting[l->written]); l->written++) {
        if (!pass_on(l, next, err))
            return fail_in(err, "game %ld", l->written + 1);
        free(next);
    }
    filter_flush();
    return true;
}

bool ledger_recall(struct ledger *l, long place, const char *game_id, double *points, struct error *err)
{
    char **game = tfind(game_id, &l->old_games, by_id);
    l->recalled += game != NULL;
    return game && fill(l, place, *game + strlen(*game) + 1, points, err);
}

bool ledger_add(struct ledger *l, long place, const char *record, double *points, struct error *err)
{
    struct journal *journal = l->filter->journal;
    l->played++;
    return (!journal || (journal_append(journal, record, err) && journal_sync(journal, err))) &&
           fill(l, place, record, points, err);
}

void ledger_report(const struct ledger *l)
{
    if (l->recalled)
        note(l->played ? "%ld games came from the journal"
                       : "the journal had all %ld games, so nothing was played",
             l->recalled);
    emit_long(&l->filter->facts, "games_played", l->played);
    emit_long(&l->filter->facts, "games_from_journal", l->recalled);
}

void ledger_close(struct ledger *l)
{
    tdestroy(l->old_games, free);
    for (long i = l->written; i < l->places; i++)
        free(l->waiting[i]);
    free(l->waiting);
    json_free(&l->doc);
    pgn_file_free(&l->pgn);
}
