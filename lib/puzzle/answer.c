#include "puzzle/answer.h"

#include <string.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "player/extract.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_WORD = 15 };

/* The characters are checked first, because san_read would also accept annotations such as "!?" and
 * "e.p.". */
static bool is_san(const struct board *board, const char *word, size_t length, struct move *move)
{
    char text[LONGEST_WORD + 1] = "";
    memcpy(text, word, MIN(length, LONGEST_WORD));
    return strspn(text, "abcdefgh12345678NBRQKnrqO0x-=+#") == length &&
           san_read(board, text, length, move, &(struct error){0});
}

static struct move first_legal_word(const struct board *board, const char *text, size_t length)
{
    struct move move, first_san = {0};
    const char *word = text;
    for (size_t size; (size = find_word(&word, text + length)); word += size) {
        if (word_move(board, word, size, &move) == MOVE_OK)
            return move;
        if (is_null_move(first_san) && is_san(board, word, size, &move))
            first_san = move;
    }
    return first_san;
}

struct move answer_find(const struct board *board, const char *text, size_t length)
{
    struct str answer = {0};
    strip_reasoning(text, length, &answer);
    struct move move = first_legal_word(board, answer.data, answer.length);
    str_free(&answer);
    return move;
}

static void append_printable(const char *text, const char *end, struct str *line)
{
    for (long width; text < end; text += MAX(width, 1)) {
        utf8proc_int32_t code;
        width = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &code);
        if (space_width(text, end))
            str_putc(line, ' ');
        else if (width < 0 || utf8proc_category(code) == UTF8PROC_CATEGORY_CC)
            str_puts(line, "\ufffd");
        else
            str_append(line, text, width);
    }
}

void answer_first_line(const char *text, size_t length, struct str *line)
{
    struct str answer = {0};
    strip_reasoning(text, length, &answer);
    text = answer.data;
    const char *end = text + answer.length;
    find_word(&text, end);
    const char *newline = memchr(text, '\n', end - text);
    str_clear(line);
    append_printable(text, newline ? newline : end, line);
    str_free(&answer);

    const char *rest = line->data;
    for (size_t letters; (letters = strspn(rest, LETTERS)) && rest[letters] == ':';)
        rest += letters + 1 + strspn(rest + letters + 1, " ");
    line->length = strlen(rest);
    memmove(line->data, rest, line->length);
    while (line->length && line->data[line->length - 1] == ' ')
        line->length--;
    line->data[line->length] = '\0';
}
