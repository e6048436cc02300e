#include "chess/move_history.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"

void move_history_add(struct move_history *history, struct move move)
{
    if (history->count == HISTORY_PLIES)
        memmove(history->moves, history->moves + 1, --history->count * sizeof move);
    history->moves[history->count] = move;
    history->count = is_null_move(move) ? 0 : history->count + 1;
}

struct move_history move_history_of_game(const struct game *game)
{
    struct move_history history = {0};
    for (int ply = MAX(0, game->length - HISTORY_PLIES); ply < game->length; ply++)
        move_history_add(&history, game->plies[ply].move);
    return history;
}

struct move_history move_history_read(struct json list)
{
    struct move_history history = {.unknown = json_type(list) != JSON_ARRAY};
    for (struct json item = json_first(list); item.doc && !history.unknown; item = json_next(item)) {
        char text[sizeof(struct move_text)];
        struct move move;
        if (json_chars(item, text, sizeof text) && uci_move_parse(text, strlen(text), &move))
            move_history_add(&history, move);
        else
            history = (struct move_history){.unknown = true};
    }
    return history;
}

void move_history_emit(const struct move_history *history, struct str *out)
{
    emit_open(out, "history", '[');
    for (int i = 0; i < history->count; i++)
        emit_string(out, NULL, uci_of(history->moves[i]).text);
    emit_close(out, ']');
}
