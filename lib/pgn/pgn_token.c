#include "pgn/pgn_token.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "chess/typography.h"

enum { SPACE = 1, ENDS_WORD = 2, STOPS_SKIP = 4, MARK = ENDS_WORD | STOPS_SKIP };
#define PUNCTUATION_LEAD '\xE2' /* the first byte of the long dashes, the figurines and many symbols */

// clang-format off
static const uint8_t classes[256] = {
    [0 ... ' '] = SPACE | ENDS_WORD, [','] = SPACE | ENDS_WORD, ['.'] = SPACE,
    [0xA0] = SPACE | ENDS_WORD,                                  /* Latin-1's no-break space */
    ['{'] = MARK, ['('] = MARK, [')'] = MARK, ['['] = MARK, [';'] = MARK, ['%'] = MARK, ['*'] = MARK,
    ['-'] = STOPS_SKIP, ['/'] = STOPS_SKIP,                      /* inside a result */
    [0x96] = STOPS_SKIP, [0x97] = STOPS_SKIP,                    /* the same, as Windows-1252's dashes */
    ['$'] = ENDS_WORD, [0xC2] = ENDS_WORD, [0xEF] = ENDS_WORD,   /* begin a symbol */
    [(uint8_t)PUNCTUATION_LEAD] = MARK,
};
// clang-format on

static bool is(char c, int class)
{
    return classes[(uint8_t)c] & class;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static inline bool take(struct pgn_lexer *lexer, const char *text)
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

/* A tag ends at "] on its line. Many programs escape nothing, so \"] ends it too if nothing later does. */
static enum pgn_token_kind tag(struct pgn_lexer *lexer)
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
    lexer->unsure |= at == lexer->end;
    lexer->at = close ? close + 1 : at;
    return close ? PGN_TAG : PGN_BAD_TAG;
}

#define EVENT "[Event "

/* Does a line with an Event tag begin here, after a blank one? Not even a comment runs on past those. */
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

/* Finds such a tag by its quote, which few comments have. Searches a stretch at a time, since neither a brace
 * nor a quote need be near. */
static const char *comment_end(const char *opening, const char *end)
{
    enum { STRETCH = 256 };
    const char *at = opening;
    while (at < end && *at != '}') {
        const char *limit = at + MIN(end - at, STRETCH), *brace = memchr(at, '}', limit - at);
        limit = brace ? brace : limit;
        const char *quote = memchr(at, '"', limit - at);
        if (quote && (size_t)(quote - opening) > strlen(EVENT) && begins_game(quote - strlen(EVENT)))
            return quote - strlen(EVENT);
        at = quote ? quote + 1 : limit;
    }
    return at;
}

static enum pgn_token_kind comment(struct pgn_lexer *lexer)
{
    const char *at = comment_end(lexer->at, lexer->end);
    bool closed = at < lexer->end && *at == '}';
    lexer->at = at + closed;
    return closed ? PGN_COMMENT : PGN_UNCLOSED_COMMENT;
}

/* The width of the hyphen or long dash at `at`, or 0. */
static inline size_t dash_width(const char *at, const char *end)
{
    if (at == end || isascii(*at))
        return at < end && *at == '-';
    char ascii;
    size_t width = typographic_char(at, end, &ascii);
    return width && ascii == '-' ? width : 0;
}

/* One side's score, in half points; negative if there is none. */
static inline int take_score(struct pgn_lexer *lexer)
{
    if (take(lexer, "1/2") || take(lexer, "½") || take(lexer, "\xBD")) /* the last is Latin-1's */
        return 1;
    return take(lexer, "1") ? 2 : take(lexer, "0") ? 0 : -1;
}

const char *pgn_take_result(struct pgn_lexer *lexer)
{
    static const char *const by_white_score[] = {"0-1", "1/2-1/2", "1-0"};
    const char *begin = lexer->at;
    int white = take_score(lexer);
    size_t dash = white < 0 ? 0 : dash_width(lexer->at, lexer->end);
    lexer->at += dash;
    if (dash && white + take_score(lexer) == 2)
        return by_white_score[white];
    lexer->at = begin;
    return take(lexer, "1/2") ? by_white_score[1] : NULL;
}

/* A quick test that rules out nearly all move numbers. */
static inline bool may_begin_result(const char *at, const char *end)
{
    return at + 1 < end && at[1] != '.' && !is_digit(at[1]);
}

/* A move number, but not the start of 0-0 or of the null move 0000. */
static bool take_number(struct pgn_lexer *lexer)
{
    const char *at = lexer->at;
    while (at < lexer->end && is_digit(*at))
        at++;
    if (*lexer->at == '0' && at < lexer->end && (dash_width(at, lexer->end) || at - lexer->at == 4))
        return false;
    lexer->at = at;
    return true;
}

/* The width of the figurine at `at`, or 0. */
static size_t figurine_width(const char *at, const char *end)
{
    char ascii;
    size_t width = typographic_char(at, end, &ascii);
    return width && ascii >= 'A' && ascii <= 'Z' ? width : 0;
}

/* Such as $14, !?, +/-, ± or e.p. A lone figurine is not one, or the square after it would be a pawn's move.
 */
static bool is_symbol(const char *word, const char *end)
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

/* The width of a figurine, or of a long dash with more of the move after it; else 0. A dash that ends a word
 * belongs to a symbol such as +-. */
static size_t width_within_move(const char *at, const char *end)
{
    size_t dash = dash_width(at, end);
    if (!dash)
        return figurine_width(at, end);
    return at + dash < end && (is_letter(at[dash]) || at[dash] == '0') ? dash : 0;
}

static inline bool take_move(struct pgn_lexer *lexer, size_t first_width)
{
    const char *at = lexer->at;
    for (size_t width = first_width; width;) {
        for (at += width; at < lexer->end && !is(*at, ENDS_WORD);)
            at++;
        width = at < lexer->end && *at == PUNCTUATION_LEAD ? width_within_move(at, lexer->end) : 0;
    }
    lexer->at = at;
    return !is_symbol(lexer->token, at);
}

/* A no-break space, an ellipsis, or the byte-order mark of a file that `cat` has joined on. */
static bool take_wide_space(struct pgn_lexer *lexer)
{
    return take(lexer, "\xC2\xA0") || take(lexer, "…") || take(lexer, "\xEF\xBB\xBF");
}

enum pgn_token_kind pgn_token(struct pgn_lexer *lexer)
{
    for (;;) {
        const char *at = lexer->at;
        while (at < lexer->end && is(*at, SPACE))
            at++;
        lexer->token = lexer->at = at;
        if (at == lexer->end)
            return PGN_END;
        if (is_letter(*at)) { /* as most are */
            if (take_move(lexer, 1))
                return PGN_MOVE;
            continue;
        }
        switch (*at) {
        case '[':
            return tag(lexer);
        case '{':
            return comment(lexer);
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
            if (is_digit(*at) ? take_number(lexer) : take_wide_space(lexer))
                continue;
            size_t figurine = figurine_width(at, lexer->end);
            if (take_move(lexer, MAX(figurine, 1)))
                return PGN_MOVE;
        }
    }
}

void pgn_skip_moves(struct pgn_lexer *lexer)
{
    const char *at = lexer->at;
    while (at < lexer->end && !is(*at, STOPS_SKIP))
        at++;
    if (at < lexer->end && at > lexer->at && *at == PUNCTUATION_LEAD)
        at--;
    while (at < lexer->end && at > lexer->at && !is(*at, SPACE | ENDS_WORD))
        at--; /* to the start of a word that may be a result */
    lexer->at = at;
}
