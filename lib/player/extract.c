#include "player/extract.h"

#include <ctype.h>
#include <utf8proc.h>

#include "chess/notation.h"

size_t space_width(const char *text, const char *end)
{
    utf8proc_int32_t code;
    long width = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &code);
    if (width <= 0)
        return 0;
    const utf8proc_property_t *property = utf8proc_get_property(code);
    bool space =
        property->category == UTF8PROC_CATEGORY_ZS || property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
        property->bidi_class == UTF8PROC_BIDI_CLASS_B || property->bidi_class == UTF8PROC_BIDI_CLASS_S;
    return space ? width : 0;
}

enum move_error extract_move(const struct board *board, const char *text, size_t length, struct move *move)
{
    const char *end = text + length;
    for (size_t width; (width = space_width(text, end));)
        text += width;
    if (text == end)
        return MOVE_EMPTY_OUTPUT;
    char word[sizeof "a7a8q"]; /* one byte more than any move */
    size_t size = 0;
    for (; size < sizeof word && text < end && !space_width(text, end); text++)
        word[size++] = (char)tolower((unsigned char)*text);
    if (!uci_move_parse(word, size, move))
        return MOVE_INVALID_UCI;
    return is_legal(board, *move) ? MOVE_OK : MOVE_ILLEGAL;
}

const char *move_error_name(enum move_error error)
{
    static const char *const names[] = {NULL,           "empty_output", "invalid_uci",
                                        "illegal_move", "truncated",    "filtered"};
    return names[error];
}
