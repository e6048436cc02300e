#include "game/game_log.h"

#include <search.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/version_check.h"
#include "game/game_writer.h"

/* An entry of old_games is a game's id, a NUL and the game's record, so strcmp compares only the ids. */
static int by_id(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool write_game(struct game_log *l, const char *record, long journal_line, struct error *err)
{
    if (l->observe && !l->observe(l->context, record, journal_line, err))
        return false;
    if (l->dry_run)
        return true;
    if (!json_parse(&l->doc, record, strlen(record), err) ||
        !pgn_file_add(&l->pgn, json_root(&l->doc), l->games_before + l->written + 1, err) ||
        (l->write && !l->write(l->context, json_root(&l->doc), err)))
        return false;
    if (!l->write) {
        char *line = xformat("%s\n", record);
        filter_write_text(l->filter, line, strlen(line), 1);
        free(line);
    }
    l->written++;
    return true;
}

static void add_old_game(struct game_log *l, const char *game_id, const char *record)
{
    char *game = xformat("%s%c%s", game_id, '\0', record);
    if (find_or_insert(&l->old_games, game, by_id) != game)
        free(game);
}

static bool read_journal_game(struct game_log *l, struct json entry, struct error *err)
{
    struct fingerprint id;
    long version = 1; /* a replayed game may lack game_version, as any input to the ratings may */
    if (!json_chars(json_get(entry, "game_id"), id.hex, sizeof id.hex) ||
        (!json_long(json_get(entry, "game_version"), &version) && !l->replay))
        return fail(err, "not a game");
    if (!version_check("game_version", version, GAME_VERSION, err))
        return false;
    struct str record = {0};
    game_writer_recall(entry, l->max_plies, &record);
    if (!game_writer_is_aborted(entry)) /* an aborted game is played again */
        add_old_game(l, id.hex, l->replay ? "" : record.data);
    bool ok = true;
    if (l->replay) {
        pgn_file_expect(&l->pgn, id.hex);
        l->recalled++;
        ok = write_game(l, record.data, journal_line_number(l->filter->journal), err);
        filter_flush();
    }
    str_free(&record);
    return ok;
}

bool game_log_open(struct game_log *l, const char *settings, struct error *err)
{
    const char *path = l->filter->journal_path;
    if (l->dry_run && !(path && file_exists(path)))
        return true;
    if (!filter_open_journal(l->filter, settings, err))
        return false;
    struct journal *journal = l->filter->journal;
    for (struct json entry; journal && (entry = journal_next(journal, err)).doc;)
        if (!read_journal_game(l, entry, err))
            return fail_in(err, "%s:%ld", path, journal_line_number(journal));
    return !err->failed;
}

long game_log_place(struct game_log *l)
{
    RESERVE(l->waiting, l->capacity, l->places + 1);
    l->waiting[l->places] = NULL;
    return l->places++;
}

/* Stores the record, and writes every game that no longer waits for an earlier place. */
static bool fill_place(struct game_log *l, long place, const char *record, double *points, struct error *err)
{
    if (!json_parse(&l->doc, record, strlen(record), err))
        return false;
    *points = game_writer_points(json_root(&l->doc));
    l->waiting[place] = xstrdup(record);
    for (char *next; l->written < l->places && (next = l->waiting[l->written]);) {
        if (!write_game(l, next, 0, err))
            return fail_in(err, "game %ld", l->written + 1);
        free(next);
    }
    filter_flush();
    return true;
}

bool game_log_recall(struct game_log *l, long place, const char *game_id, double *points, struct error *err)
{
    char **game = tfind(game_id, &l->old_games, by_id);
    l->recalled += game != NULL;
    return game && fill_place(l, place, *game + strlen(*game) + 1, points, err);
}

static bool save_to_journal(struct game_log *l, const char *record, struct error *err)
{
    struct journal *journal = l->filter->journal;
    l->played++;
    return !journal || (journal_append(journal, record, err) && journal_sync(journal, err));
}

bool game_log_add(struct game_log *l, long place, const char *record, double *points, struct error *err)
{
    return save_to_journal(l, record, err) && fill_place(l, place, record, points, err);
}

bool game_log_has(const struct game_log *l, const char *game_id)
{
    return tfind(game_id, &l->old_games, by_id);
}

bool game_log_append(struct game_log *l, const char *record, struct error *err)
{
    bool ok = save_to_journal(l, record, err) && write_game(l, record, 0, err);
    filter_flush();
    return ok;
}

void game_log_report(const struct game_log *l)
{
    if (l->recalled)
        note(l->played ? "%ld games came from the journal"
                       : "the journal had all %ld games, so nothing was played",
             l->recalled);
    emit_long(&l->filter->facts, "games_played", l->played);
    emit_long(&l->filter->facts, "games_from_journal", l->recalled);
}

void game_log_close(struct game_log *l)
{
    tdestroy(l->old_games, free);
    for (long i = l->written; i < l->places; i++)
        free(l->waiting[i]);
    free(l->waiting);
    json_free(&l->doc);
    pgn_file_free(&l->pgn);
}
