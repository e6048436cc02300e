#include "arena/arena_log.h"

static bool add_to_standings(void *context, const char *text, long journal_line, struct error *err)
{
    struct arena_log *a = context;
    struct record *record = &a->record;
    str_clear(&record->line);
    str_puts(&record->line, text);
    record->line_number = journal_line ? journal_line : record->line_number + 1;
    return (record_parse(record) && standings_add(&a->standings, record)) ||
           fail(err, "%s", record->bad.message);
}

bool arena_log_open(struct arena_log *a, const char *settings, struct error *err)
{
    const char *path = a->log.filter->journal_path;
    a->record.file = path ? path : "the games";
    a->record.line_number = 1;
    a->log.replay = true;
    a->log.observe = add_to_standings;
    a->log.context = a;
    return game_log_open(&a->log, settings, err);
}

void arena_log_close(struct arena_log *a)
{
    game_log_close(&a->log);
    standings_free(&a->standings);
    record_free(&a->record);
}
