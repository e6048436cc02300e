#include "arena/arena_log.h"

static bool add_to_standings(void *context, const char *text, long journal_line, struct error *err)
{
    struct annals *a = context;
    struct record *record = &a->record;
    str_clear(&record->line);
    str_puts(&record->line, text);
    record->line_number = journal_line ? journal_line : record->line_number + 1;
    return (record_parse(record) && standings_add(&a->standings, record)) ||
           fail(err, "%s", record->bad.message);
}

bool annals_open(struct annals *a, const char *settings, struct error *err)
{
    const char *path = a->ledger.filter->journal_path;
    a->record.file = path ? path : "the games";
    a->record.line_number = 1;
    a->ledger.replay = true;
    a->ledger.observe = add_to_standings;
    a->ledger.context = a;
    return ledger_open(&a->ledger, settings, err);
}

void annals_close(struct annals *a)
{
    ledger_close(&a->ledger);
    standings_free(&a->standings);
    record_free(&a->record);
}
