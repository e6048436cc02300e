#include "arena/arena_log.h"

/* The game log's observer. A new game has no journal line, so it is numbered after the game before it. */
static bool add_to_standings(void *context, const char *text, long journal_line, struct error *err)
{
    struct arena_log *log = context;
    struct record *record = &log->record;
    str_clear(&record->line);
    str_puts(&record->line, text);
    record->line_number = journal_line ? journal_line : record->line_number + 1;
    return (record_parse(record) && standings_add(&log->standings, record)) ||
           fail(err, "%s", record->bad.message);
}

bool arena_log_open(struct arena_log *log, const char *settings, struct error *err)
{
    const char *path = log->games.filter->journal_path;
    log->record.file = path ? path : "the games";
    log->record.line_number = 1;
    log->games.replay = true;
    log->games.observe = add_to_standings;
    log->games.context = log;
    return game_log_open(&log->games, settings, err);
}

void arena_log_close(struct arena_log *log)
{
    game_log_close(&log->games);
    standings_free(&log->standings);
    record_free(&log->record);
}
