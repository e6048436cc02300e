#include "chess/move_history.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"

void move_history_add(struct move_history *recent, struct move move)
{
    if (recent->count == HISTORY_PLIES)
        memmove(recent->moves, recent->moves + 1, --recent->count * sizeof move);
    recent->moves[recent->count] = move;
    recent->count = is_null_move(move) ? 0 : recent->count + 1;
}

struct move_history move_history_of_game(const struct game *game)
{
    struct move_history recent = {0};
    for (int ply = MAX(0, game->length - HISTORY_PLIES); ply < game->length; ply++)
        move_history_add(&recent, game->plies[ply].move);
    return recent;
}

struct move_history move_history_read(struct json list)
{
    struct move_history recent = {.unknown = json_type(list) != JSON_ARRAY};
    for (struct json item = json_first(list); item.doc && !recent.unknown; item = json_next(item)) {
        char text[sizeof(struct move_text)];
        struct move move;
        if (json_chars(item, text, sizeof text) && uci_move_parse(text, strlen(text), &move))
            move_history_add(&recent, move);
        else
            recent = (struct move_history){.unknown = true};
    }
    return recent;
}

void move_history_emit(const struct move_history *recent, struct str *out)
{
    emit_open(out, "history", '[');
    for (int i = 0; i < recent->count; i++)
        emit_string(out, NULL, uci_of(recent->moves[i]).text);
    emit_close(out, ']');
}
