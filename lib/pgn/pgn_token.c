#include "pgn/pgn_token.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "chess/typography.h"

/* Byte classes. SPACE is skipped between tokens, ENDS_WORD ends a move, and STOPS_SKIP stops
 * pgn_skip_moves. */
enum { SPACE = 1, ENDS_WORD = 2, STOPS_SKIP = 4, DELIMITER = ENDS_WORD | STOPS_SKIP };
#define PUNCTUATION_LEAD '\xE2' /* the first UTF-8 byte of long dashes, figurines and many symbols */

// clang-format off
static const uint8_t classes[256] = {
    [0 ... ' '] = SPACE | ENDS_WORD, [','] = SPACE | ENDS_WORD, ['.'] = SPACE,
    [0xA0] = SPACE | ENDS_WORD,                                  /* Latin-1's no-break space */
    ['{'] = DELIMITER, ['('] = DELIMITER, [')'] = DELIMITER, ['['] = DELIMITER,
    [';'] = DELIMITER, ['%'] = DELIMITER, ['*'] = DELIMITER,
    ['-'] = STOPS_SKIP, ['/'] = STOPS_SKIP,                      /* inside a result */
    [0x96] = STOPS_SKIP, [0x97] = STOPS_SKIP,                    /* Windows-1252's long dashes */
    ['$'] = ENDS_WORD, [0xC2] = ENDS_WORD, [0xEF] = ENDS_WORD,   /* a NAG, or a UTF-8 symbol or space */
    [(uint8_t)PUNCTUATION_LEAD] = DELIMITER,
};
// clang-format on

static bool has_class(char c, int mask)
{
    return classes[(uint8_t)c] & mask;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static inline bool consume(struct pgn_lexer *lexer, const char *text)
{
    size_t length = strlen(text);
    if ((size_t)(lexer->end - lexer->at) < length || memcmp(lexer->at, text, length) != 0)
        return false;
    lexer->at += length;
    return true;
}

static const char *line_end(const char *at, const char *end)
{
    while (at < end && !is_line_end(*at))
        at++;
    return at;
}

/* A tag ends at the first "] on its line. Many programs do not escape backslashes, so \"] also ends a tag if
 * no unescaped "] follows. */
static enum pgn_token_kind read_tag(struct pgn_lexer *lexer)
{
    const char *at = lexer->at + 1, *opening = NULL, *close = NULL;
    for (; at < lexer->end && !is_line_end(*at); at++) {
        if (*at == '"' && !opening)
            opening = at;
        if (*at != ']' || !opening)
            continue;
        const char *quote = at - 1;
        while (*quote == ' ' || *quote == '\t')
            quote--;
        if (*quote != '"' || quote == opening)
            continue;
        close = at;
        if (quote[-1] != '\\' || quote[-2] == '\\')
            break;
    }
    lexer->needs_more_text |= at == lexer->end;
    lexer->at = close ? close + 1 : at;
    return close ? PGN_TAG : PGN_BAD_TAG;
}

#define EVENT "[Event "

/* Is this the start of an Event tag's line, after a blank line? That always begins a new game, even inside a
 * comment, so an unclosed comment breaks only one game. */
static bool begins_game(const char *line)
{
    char ending = line[-1];
    if (!is_line_end(ending) || strncasecmp(line, EVENT, strlen(EVENT)) != 0)
        return false;
    const char *before = line - 2;
    while (*before != ending && (*before == '\r' || *before == ' ' || *before == '\t'))
        before--;
    return *before == ending;
}

/* Returns the closing brace, the start of the next game or `end`, whichever comes first. The next game is
 * found by the quote of its Event tag, since few comments contain quotes. The search goes in short chunks, so
 * that it never scans far beyond the comment. */
static const char *comment_end(const char *opening, const char *end)
{
    enum { CHUNK = 256 };
    const char *at = opening;
    while (at < end && *at != '}') {
        const char *limit = at + MIN(end - at, CHUNK), *brace = memchr(at, '}', limit - at);
        limit = brace ? brace : limit;
        const char *quote = memchr(at, '"', limit - at);
        if (quote && (size_t)(quote - opening) > strlen(EVENT) && begins_game(quote - strlen(EVENT)))
            return quote - strlen(EVENT);
        at = quote ? quote + 1 : limit;
    }
    return at;
}

static enum pgn_token_kind read_comment(struct pgn_lexer *lexer)
{
    const char *at = comment_end(lexer->at, lexer->end);
    bool closed = at < lexer->end && *at == '}';
    lexer->at = at + closed;
    return closed ? PGN_COMMENT : PGN_UNCLOSED_COMMENT;
}

/* The length in bytes of the hyphen or long dash at `at`, or 0 if there is none. */
static inline size_t dash_width(const char *at, const char *end)
{
    if (at == end || isascii(*at))
        return at < end && *at == '-';
    char ascii;
    size_t width = typographic_char(at, end, &ascii);
    return width && ascii == '-' ? width : 0;
}

/* Reads one side's score in a result. Returns it in half points, or -1 if there is none. */
static inline int consume_score(struct pgn_lexer *lexer)
{
    if (consume(lexer, "1/2") || consume(lexer, "½") || consume(lexer, "\xBD")) /* Latin-1's ½ */
        return 1;
    return consume(lexer, "1") ? 2 : consume(lexer, "0") ? 0 : -1;
}

const char *pgn_take_result(struct pgn_lexer *lexer)
{
    static const char *const by_white_score[] = {"0-1", "1/2-1/2", "1-0"};
    const char *begin = lexer->at;
    int white = consume_score(lexer);
    size_t dash = white < 0 ? 0 : dash_width(lexer->at, lexer->end);
    lexer->at += dash;
    if (dash && white + consume_score(lexer) == 2)
        return by_white_score[white];
    lexer->at = begin;
    return consume(lexer, "1/2") ? by_white_score[1] : NULL;
}

/* A quick test that rules out nearly all move numbers. */
static inline bool may_begin_result(const char *at, const char *end)
{
    return at + 1 < end && at[1] != '.' && !is_digit(at[1]);
}

/* Skips a move number. Returns false if the digits begin 0-0 or the null move 0000 instead. */
static bool consume_move_number(struct pgn_lexer *lexer)
{
    const char *at = lexer->at;
    while (at < lexer->end && is_digit(*at))
        at++;
    if (*lexer->at == '0' && at < lexer->end && (dash_width(at, lexer->end) || at - lexer->at == 4))
        return false;
    lexer->at = at;
    return true;
}

/* The length in bytes of the figurine at `at`, or 0 if there is none. */
static size_t figurine_width(const char *at, const char *end)
{
    char ascii;
    size_t width = typographic_char(at, end, &ascii);
    return width && ascii >= 'A' && ascii <= 'Z' ? width : 0;
}

/* Is the word an annotation, such as $14, !?, +/-, ± or e.p.? A lone figurine must not be skipped as an
 * annotation, because the square after it would then be read as a pawn move. */
static bool is_annotation(const char *word, const char *end)
{
    if (is_letter(*word))
        return end - word == 4 && !memcmp(word, "e.p.", 4);
    if (*word == '$')
        return true;
    if ((end - word == 2 && !memcmp(word, "--", 2)) || figurine_width(word, end))
        return false;
    while (word < end && !isalnum((uint8_t)*word))
        word++;
    return word == end;
}

/* The length in bytes of a non-ASCII character that continues a move, or 0. That is a figurine, or a long
 * dash with more of the move after it. A dash at the end of a word belongs to an annotation such as +-. */
static size_t width_within_move(const char *at, const char *end)
{
    size_t dash = dash_width(at, end);
    if (!dash)
        return figurine_width(at, end);
    return at + dash < end && (is_letter(at[dash]) || at[dash] == '0') ? dash : 0;
}

/* Consumes a word whose first character has `first_width` bytes. Returns false if it is an annotation. */
static inline bool consume_word(struct pgn_lexer *lexer, size_t first_width)
{
    const char *at = lexer->at;
    for (size_t width = first_width; width;) {
        for (at += width; at < lexer->end && !has_class(*at, ENDS_WORD);)
            at++;
        width = at < lexer->end && *at == PUNCTUATION_LEAD ? width_within_move(at, lexer->end) : 0;
    }
    lexer->at = at;
    return !is_annotation(lexer->token, at);
}

/* Skips a no-break space, an ellipsis, or the byte-order mark of a file that was appended with `cat`. */
static bool consume_unicode_space(struct pgn_lexer *lexer)
{
    return consume(lexer, "\xC2\xA0") || consume(lexer, "…") || consume(lexer, "\xEF\xBB\xBF");
}

enum pgn_token_kind pgn_token(struct pgn_lexer *lexer)
{
    for (;;) {
        const char *at = lexer->at;
        while (at < lexer->end && has_class(*at, SPACE))
            at++;
        lexer->token = lexer->at = at;
        if (at == lexer->end)
            return PGN_END;
        if (is_letter(*at)) { /* the common case */
            if (consume_word(lexer, 1))
                return PGN_MOVE;
            continue;
        }
        switch (*at) {
        case '[':
            return read_tag(lexer);
        case '{':
            return read_comment(lexer);
        case ';':
        case '%':
            lexer->at = line_end(at, lexer->end);
            return PGN_COMMENT;
        case '(':
        case ')':
        case '*':
            lexer->at++;
            return *at == '(' ? PGN_OPEN : *at == ')' ? PGN_CLOSE : PGN_RESULT;
        default:
            if (may_begin_result(at, lexer->end) && pgn_take_result(lexer))
                return PGN_RESULT;
            if (is_digit(*at) ? consume_move_number(lexer) : consume_unicode_space(lexer))
                continue;
            size_t figurine = figurine_width(at, lexer->end);
            if (consume_word(lexer, MAX(figurine, 1)))
                return PGN_MOVE;
        }
    }
}

void pgn_skip_moves(struct pgn_lexer *lexer)
{
    const char *at = lexer->at;
    while (at < lexer->end && !has_class(*at, STOPS_SKIP))
        at++;
    if (at < lexer->end && at > lexer->at && *at == PUNCTUATION_LEAD)
        at--;
    while (at < lexer->end && at > lexer->at && !has_class(*at, SPACE | ENDS_WORD))
        at--; /* back up to the start of the word, which may be a result */
    lexer->at = at;
}
