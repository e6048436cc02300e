#include "players/move_filter.h"

#include "base/memory.h"
#include "chess/position.h"
#include "player/reply_record.h"
#include "stream/stage.h"

struct move_filter {
    struct player *player;
    struct request *requests; /* one for each record of a batch */
    bool has_journal;
    int next; /* the index of the next record to submit */
};

/* Submits the next record that has a valid position, if there is one. position_read marks the others bad. */
static void submit_next(struct move_filter *self, struct record **records, int count)
{
    struct position position;
    while (self->next < count && !position_read(records[self->next], &position))
        self->next++;
    if (self->next == count)
        return;
    struct record *record = records[self->next];
    struct request *request = &self->requests[self->next++];
    position_add_id(record, &position);
    request->board = position.board;
    request->recent = move_history_read(record_get(record, "history"));
    player_submit(self->player, request);
}

/* A threaded player gets only as many requests as it has workers, so that no new work starts after a failure.
 * API requests already in flight are paid for, so with a journal their replies are awaited and kept. */
static bool answer_batch(void *context, int worker, struct record **records, int count, struct error *err)
{
    (void)worker;
    struct move_filter *self = context;
    self->next = 0;
    for (int i = 0; i < (self->player->threaded ? self->player->parallel : count); i++)
        submit_next(self, records, count);
    for (struct request *request; (request = player_collect(self->player));) {
        struct record *record = records[request - self->requests];
        if (request->reply.status == REPLY_FAILED) {
            if ((record->caused_failure = !err->failed))
                error_set(err, "%s", request->reply.error.message);
            if (!request->reply.api_cost.remote || !self->has_journal)
                break;
        } else if (request->reply.status == REPLY_REFUSED) {
            error_set(&record->bad, "%s", request->reply.error.message);
        } else {
            player_identity_emit(self->player, &record->added);
            reply_emit(request, &record->added);
            record->keep_on_failure = request->reply.api_cost.remote;
        }
        if (!err->failed)
            submit_next(self, records, count);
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
    struct move_filter self = {player, xcalloc(batch_size, sizeof *self.requests), filter->journal_path, 0};
    stage_run(filter, &(struct stage){1, batch_size, settings.data, &self, answer_batch});
    for (int i = 0; i < batch_size; i++)
        request_free(&self.requests[i]);
    free(self.requests);
    str_free(&settings);
}
