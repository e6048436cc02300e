/* Cutting a stream into games, and reading their tags. */
#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "pgn/pgn_token.h"

enum { SNIFFED_BYTES = 4096 };

static const char tag_names[TAG_COUNT][12] = {
    "event",      "white",      "black",       "result",  "whiteelo", "blackelo",
    "whitetitle", "blacktitle", "timecontrol", "variant", "fen",
};

/* The tag just read, or TAG_COUNT for one that is not looked for. Only the letters and digits of its name
 * count, in any case: "white elo" is WhiteElo, and is not White. */
static enum pgn_tag which_tag(const struct pgn_lexer *lexer)
{
    char name[sizeof *tag_names] = {0};
    size_t length = 0;
    for (const char *at = lexer->token + 1; *at != '"' && length < sizeof name; at++)
        if (is_letter(*at) || is_digit(*at))
            name[length++] = *at | 0x20;
    int tag = 0;
    while (tag < TAG_COUNT && memcmp(name, tag_names[tag], sizeof name) != 0)
        tag++;
    return tag;
}

static struct pgn_span tag_value(const struct pgn_lexer *lexer, const char *game)
{
    size_t length = lexer->at - lexer->token;
    const char *opening = memchr(lexer->token, '"', length), *closing = memrchr(lexer->token, '"', length);
    return (struct pgn_span){opening + 1 - game, closing - opening - 1};
}

/* Notes the tags, and stops after them. An Event tag begins another game if it follows one, or debris. */
static void cut_tags(struct pgn_lexer *lexer, struct pgn_text *text)
{
    bool broken = false;
    for (;;) {
        enum pgn_token_kind kind = pgn_token(lexer);
        if (kind == PGN_COMMENT)
            continue;
        if (!text->bytes)
            text->bytes = lexer->token;
        enum pgn_tag tag = kind == PGN_TAG ? which_tag(lexer) : TAG_COUNT;
        bool next_game = tag == TAG_EVENT && (broken || text->tags[tag].begin);
        if (next_game || (kind != PGN_TAG && kind != PGN_BAD_TAG)) {
            lexer->at = lexer->token;
            return;
        }
        if (tag < TAG_COUNT)
            text->tags[tag] = tag_value(lexer, text->bytes);
        broken = broken || kind == PGN_BAD_TAG;
        if (!broken)
            text->movetext = lexer->at - text->bytes;
    }
}

/* Finds a game's end: its result, or the next game's first tag. False if the bytes run out first. */
static bool cut_game(struct pgn_lexer *lexer, struct pgn_text *text)
{
    cut_tags(lexer, text);
    for (int depth = 0;; pgn_skip_moves(lexer)) {
        enum pgn_token_kind kind = pgn_token(lexer);
        depth += (kind == PGN_OPEN) - (kind == PGN_CLOSE);
        if (kind == PGN_TAG)
            lexer->at = lexer->token;
        if (kind == PGN_END || kind == PGN_TAG || (kind == PGN_RESULT && depth <= 0)) {
            text->length = lexer->at - text->bytes;
            return kind != PGN_END;
        }
    }
}

/* Drops what is used, and reads until the rest has doubled: a long game is scanned only a few times. */
static bool refill(struct pgn_reader *reader, struct error *err)
{
    struct str *buffer = &reader->buffer;
    size_t rest = buffer->length - reader->used;
    if (rest)
        memmove(buffer->data, buffer->data + reader->used, rest);
    buffer->length = rest;
    reader->used = 0;
    while (buffer->length <= 2 * rest && !reader->ended) {
        const char *bytes = NULL;
        size_t length = input_block(reader->input, &bytes, err);
        reader->ended = length == 0;
        str_append(buffer, bytes, length);
        if (reader->filter && length)
            filter_saw_input(reader->filter, bytes, length);
    }
    return !err->failed;
}

long pgn_count_lines(const char *begin, const char *end)
{
    long lines = 0;
    for (const char *at = begin; (at = memchr(at, '\n', end - at)); at++)
        lines++;
    for (const char *at = begin; (at = memchr(at, '\r', end - at)); at++)
        lines += at[1] != '\n';
    return lines;
}

static void advance(struct pgn_reader *reader, const char *to)
{
    reader->lines += pgn_count_lines(reader->buffer.data + reader->used, to);
    reader->used = to - reader->buffer.data;
}

bool pgn_next(struct pgn_reader *reader, struct pgn_text *text, struct error *err)
{
    const char *file = input_name(reader->input);
    if (!reader->buffer.data)
        str_clear(&reader->buffer);
    for (;;) {
        const char *begin = reader->buffer.data + reader->used;
        struct pgn_lexer lexer = {.at = begin, .end = reader->buffer.data + reader->buffer.length};
        *text = (struct pgn_text){.file = file};
        bool whole = cut_game(&lexer, text);
        if (!reader->games && memchr(begin, '\0', MIN(lexer.end - begin, SNIFFED_BYTES)))
            return fail(err, "%s: not text; PGN must be plain or zstd, so unpack any other archive", file);
        const char *seen = lexer.unsure ? lexer.end : lexer.at;
        if (seen - begin > PGN_MAX_BYTES)
            return fail(err, "%s:%ld: no game ends within %d MiB; is this PGN?", file, reader->lines + 1,
                        PGN_MAX_BYTES >> 20);
        if (!reader->ended && lexer.end - seen < (int)sizeof "–1/2") { /* a result may go on */
            if (!refill(reader, err))
                return false;
            continue;
        }
        if (!whole && input_was_cut(reader->input))
            return false;
        if (!text->length)
            return !reader->games && strchr(begin, '{') && fail(err, "%s: no games; is this PGN?", file);
        advance(reader, text->bytes);
        text->line = reader->lines + 1;
        advance(reader, lexer.at);
        reader->games++;
        return true;
    }
}

void pgn_reader_free(struct pgn_reader *reader)
{
    str_free(&reader->buffer);
}

struct pgn_value pgn_tag(const struct pgn_text *text, enum pgn_tag tag)
{
    const char *at = text->bytes + text->tags[tag].begin, *end = at + text->tags[tag].length;
    while (at < end && isspace((uint8_t)*at))
        at++;
    while (at < end && isspace((uint8_t)end[-1]))
        end--;
    struct pgn_value value;
    size_t length = 0;
    for (; at < end && length < sizeof value.text - 1; at++) {
        at += *at == '\\' && at + 1 < end && (at[1] == '\\' || at[1] == '"');
        value.text[length++] = *at;
    }
    value.text[length == 1 && *value.text == '?' ? 0 : length] = '\0';
    return value;
}

int pgn_rating(const struct pgn_text *text, enum color color)
{
    struct pgn_value value = pgn_tag(text, color == WHITE ? TAG_WHITE_ELO : TAG_BLACK_ELO);
    char *end;
    long rating = strtol(value.text, &end, 10);
    bool whole = !*end || !strcmp(end, "?"); /* which marks a provisional rating */
    return whole && rating > 0 && rating < 10000 ? rating : 0;
}

bool pgn_is_standard(const struct pgn_text *text)
{
    static const char *const names[] = {"", "Standard", "From Position", "fromPosition", "Chess", "Normal"};
    struct pgn_value variant = pgn_tag(text, TAG_VARIANT);
    for (int i = 0; i < LENGTH(names); i++)
        if (!strcasecmp(variant.text, names[i]))
            return true;
    return false;
}
