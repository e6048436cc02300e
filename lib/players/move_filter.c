#include "players/move_filter.h"

#include "base/memory.h"
#include "chess/position.h"
#include "player/reply_record.h"
#include "stream/stage.h"

struct table {
    struct player *player;
    struct request *requests; /* one for each record of a batch */
    bool journalled;
    int next; /* the first of them that is not yet submitted */
};

/* Submits the next record that has a position, if any has. */
static void ask_next(struct table *table, struct record **records, int count)
{
    struct position position;
    while (table->next < count && !position_read(records[table->next], &position))
        table->next++;
    if (table->next == count)
        return;
    struct record *record = records[table->next];
    struct request *request = &table->requests[table->next++];
    position_add_id(record, &position);
    request->board = position.board;
    request->recent = move_history_read(record_get(record, "history"));
    player_submit(table->player, request);
}

/* A player with threads gets no more than it can work on, so that after a failure nothing new is begun. What
 * a service has begun is paid for, and is awaited if a journal can keep it. */
static bool play(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker;
    struct table *table = context;
    table->next = 0;
    for (int i = 0; i < (table->player->threaded ? table->player->parallel : count); i++)
        ask_next(table, records, count);
    for (struct request *request; (request = player_collect(table->player));) {
        struct record *record = records[request - table->requests];
        if (request->reply.status == REPLY_FAILED) {
            if ((record->stuck = !err->failed))
                error_set(err, "%s", request->reply.error.message);
            if (!request->reply.api_cost.remote || !table->journalled)
                break;
        } else if (request->reply.status == REPLY_REFUSED) {
            error_set(&record->bad, "%s", request->reply.error.message);
        } else {
            player_identity_emit(table->player, &record->added);
            reply_emit(request, &record->added);
            record->salvaged = request->reply.api_cost.remote;
        }
        if (!err->failed)
            ask_next(table, records, count);
    }
    return !err->failed;
}

void move_filter_run(struct filter *filter, struct player *player, int batch_size, bool scores)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_string(&settings, "player", player->name);
    emit_string(&settings, "player_id", player->id.hex);
    emit_bool(&settings, "scores", scores);
    emit_close(&settings, '}');
    struct table table = {player, xcalloc(batch_size, sizeof *table.requests), filter->journal_path, 0};
    stage_run(filter, &(struct stage){1, batch_size, settings.data, &table, play});
    for (int i = 0; i < batch_size; i++)
        request_free(&table.requests[i]);
    free(table.requests);
    str_free(&settings);
}
