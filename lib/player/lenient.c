/* The arena's way to a move: the first of four rules that finds one. docs/arena.md has them. */
#include <ctype.h>
#include <string.h>

#include "chess/notation.h"
#include "player/extract.h"

enum { LONGEST_MOVE = 10, LEADING_WORDS = 3 };

struct word {
    const char *text;
    size_t length;
};

static bool is_among(char c, const char *marks)
{
    return c && strchr(marks, c);
}

/* The next run of letters and digits, with any of `marks` after its first. */
static bool next_word(struct word *word, const char *end, const char *marks)
{
    const char *at = word->text + word->length;
    while (at < end && !isalnum((unsigned char)*at))
        at++;
    word->text = at;
    while (at < end && (isalnum((unsigned char)*at) || is_among(*at, marks)))
        at++;
    return (word->length = at - word->text);
}

static bool last_uci(const char *text, const char *end, bool after_piece, struct move *move)
{
    bool found = false;
    for (struct word word = {text, 0}; next_word(&word, end, "");) {
        char lower[LONGEST_MOVE] = "";
        struct move candidate;
        if (word.length > sizeof lower || (after_piece && !piece_of_letter(*word.text)))
            continue;
        for (size_t i = 0; i < word.length; i++)
            lower[i] = (char)tolower((unsigned char)word.text[i]);
        if (uci_move_parse(lower + after_piece, word.length - after_piece, &candidate))
            *move = candidate, found = true;
    }
    return found;
}

static bool is_san(const struct board *board, struct word word, bool capitalised, struct move *move)
{
    char text[LONGEST_MOVE + 1] = "";
    if (!word.length || word.length > LONGEST_MOVE)
        return false;
    memcpy(text, word.text, word.length);
    if (capitalised && piece_of_letter(*text))
        *text = (char)toupper((unsigned char)*text);
    return san_read(board, text, word.length, move, &(struct error){0});
}

static bool leading_san(const struct board *board, const char *text, const char *end, struct move *move)
{
    for (int i = 0; i < LEADING_WORDS; i++) {
        for (size_t width; (width = space_width(text, end));)
            text += width;
        struct word word = {text, 0};
        while (text < end && !space_width(text, end))
            text++, word.length++;
        while (word.length && is_among(*word.text, ".,;:!?"))
            word.text++, word.length--;
        while (word.length && is_among(word.text[word.length - 1], ".,;:!?"))
            word.length--;
        if (is_san(board, word, false, move) || is_san(board, word, true, move))
            return true;
    }
    return false;
}

static bool any_san(const struct board *board, const char *text, const char *end, struct move *move)
{
    static const char *const initials[] = {"KQRBN", "abcdefgh", "O0", NULL};
    for (const char *const *kind = initials; *kind; kind++)
        for (struct word word = {text, 0}; next_word(&word, end, "=-");)
            if (is_among(*word.text, *kind) && is_san(board, word, false, move))
                return true;
    return false;
}

enum move_error extract_leniently(const struct board *board, const char *text, size_t length,
                                  struct move *move)
{
    const char *end = text + length;
    if (last_uci(text, end, false, move) || last_uci(text, end, true, move))
        return is_legal(board, *move) ? MOVE_OK : MOVE_ILLEGAL;
    if (leading_san(board, text, end, move) || any_san(board, text, end, move))
        return MOVE_OK;
    return extract_move(board, text, length, move);
}
