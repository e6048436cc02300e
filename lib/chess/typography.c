#include "chess/typography.h"

#include <utf8proc.h>

enum {
    WINDOWS_EN_DASH = 0x96,
    WINDOWS_EM_DASH = 0x97,
    TIMES_SIGN = 0xD7,
    MINUS_SIGN = 0x2212,
    WHITE_KING = 0x2654,
    BLACK_PAWN = 0x265F,
    TEXT_STYLE = 0xFE0E, /* Unicode variation selectors, which may follow a figurine */
    EMOJI_STYLE = 0xFE0F,
};

/* Returns the first code point, or a negative number if the text is empty or is not UTF-8. */
static int decode_utf8(const char *text, const char *end, size_t *width)
{
    utf8proc_int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &code);
    *width = length > 0 ? length : 1;
    return code;
}

size_t typographic_char(const char *text, const char *end, char *ascii)
{
    if (text == end || (uint8_t)*text < 0x80)
        return 0;
    size_t width, style_width;
    int code = decode_utf8(text, end, &width);
    if (code >= WHITE_KING && code <= BLACK_PAWN) {
        *ascii = "KQRBNP"[(code - WHITE_KING) % 6];
        int style = decode_utf8(text + width, end, &style_width);
        return style == TEXT_STYLE || style == EMOJI_STYLE ? width + style_width : width;
    }
    bool dash = code < 0 ? (uint8_t)*text == WINDOWS_EN_DASH || (uint8_t)*text == WINDOWS_EM_DASH
                         : code == MINUS_SIGN || utf8proc_category(code) == UTF8PROC_CATEGORY_PD;
    if (!dash && code != TIMES_SIGN)
        return 0;
    *ascii = dash ? '-' : 'x';
    return width;
}
