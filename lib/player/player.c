#include "player/player.h"

#include <ctype.h>
#include <stdio.h>

#include "base/emit.h"
#include "base/memory.h"

void request_free(struct request *request)
{
    str_free(&request->reply.text);
    str_free(&request->reply.prompt);
}

enum move_error request_move(const struct request *request, struct move *move)
{
    const struct str *text = &request->reply.text;
    return (request->lenient ? extract_leniently : extract_move)(&request->board, text->data, text->length,
                                                                 move);
}

void anchor_set_scale(struct anchor *anchor, const char *name)
{
    snprintf(anchor->scale, sizeof anchor->scale, "%s", name);
    for (char *c = anchor->scale; *c; c++)
        *c = *c == ' ' || *c == '_' ? '-' : (char)tolower((unsigned char)*c);
}

void player_submit(struct player *player, struct request *request)
{
    struct reply *reply = &request->reply;
    reply->status = REPLY_OK;
    reply->error.failed = false;
    str_clear(&reply->text);
    str_clear(&reply->prompt);
    reply->latency_ms = 0;
    reply->prompt_tokens = reply->output_tokens = -1;
    reply->evaluated = false;
    reply->expansions = reply->score_count = 0;
    reply->bill = (struct bill){0};
    reply->outage = (struct outage){0};
    request->lenient = player->lenient;
    player->ops->submit(player, request);
}

struct request *player_collect(struct player *player)
{
    return player->ops->collect(player);
}

void player_cancel(struct player *player, struct request *request)
{
    player->ops->cancel(player, request);
}

void player_emit_facts(struct player *player, struct str *facts)
{
    emit_open(facts, "player", '{');
    emit_string(facts, "name", player->name);
    emit_string(facts, "id", player->id.hex);
    emit_string(facts, "selection", player->selection);
    emit_string(facts, "context", player->context);
    emit_string(facts, "prompt_id", player->prompt_id);
    emit_close(facts, '}');
    if (player->ops->emit_facts)
        player->ops->emit_facts(player, facts);
}

void player_close(struct player *player)
{
    if (!player)
        return;
    free(player->name);
    player->ops->close(player);
}
