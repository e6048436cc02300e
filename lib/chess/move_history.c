#include "chess/move_history.h"

#include <string.h>

#include "base/emit.h"
#include "base/memory.h"
#include "chess/notation.h"

void recent_add(struct recent *recent, struct move move)
{
    if (recent->count == RECENT_PLIES)
        memmove(recent->moves, recent->moves + 1, --recent->count * sizeof move);
    recent->moves[recent->count] = move;
    recent->count = is_null_move(move) ? 0 : recent->count + 1;
}

struct recent recent_of_game(const struct game *game)
{
    struct recent recent = {0};
    for (int ply = MAX(0, game->length - RECENT_PLIES); ply < game->length; ply++)
        recent_add(&recent, game->plies[ply].move);
    return recent;
}

struct recent recent_read(struct json list)
{
    struct recent recent = {.unknown = json_type(list) != JSON_ARRAY};
    for (struct json item = json_first(list); item.doc && !recent.unknown; item = json_next(item)) {
        char text[sizeof(struct move_text)];
        struct move move;
        if (json_chars(item, text, sizeof text) && uci_move_parse(text, strlen(text), &move))
            recent_add(&recent, move);
        else
            recent = (struct recent){.unknown = true};
    }
    return recent;
}

void recent_emit(const struct recent *recent, struct str *out)
{
    emit_open(out, "history", '[');
    for (int i = 0; i < recent->count; i++)
        emit_string(out, NULL, uci_of(recent->moves[i]).text);
    emit_close(out, ']');
}
