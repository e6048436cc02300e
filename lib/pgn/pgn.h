/* Reading PGN as a stream, in two steps. pgn_next cuts out a game's text and finds its tags, which is cheap.
 * pgn_play reads the moves, and can run on another thread, or not at all. */
#pragma once

#include "chess/game.h"
#include "stream/filter.h"
#include "stream/input.h"

enum { PGN_MAX_BYTES = 4 << 20 }; /* of one game */

/* The tags that are looked for. */
// clang-format off
enum pgn_tag {
    TAG_EVENT, TAG_WHITE, TAG_BLACK, TAG_RESULT, TAG_WHITE_ELO, TAG_BLACK_ELO, TAG_WHITE_TITLE, TAG_BLACK_TITLE,
    TAG_TIME_CONTROL, TAG_VARIANT, TAG_FEN, TAG_COUNT
};
// clang-format on

struct pgn_span {
    int begin, length; /* in the game's text */
};

struct pgn_text {
    const char *bytes; /* borrowed; a copy of them serves as well */
    int length;
    int movetext;                    /* where the well-formed tags end; 0 if there are none */
    struct pgn_span tags[TAG_COUNT]; /* the values, still escaped; empty if absent */
    const char *file;
    long line;
};

struct pgn_reader { /* set `input`, perhaps `filter`, and zero the rest */
    struct input *input;
    struct filter *filter; /* is shown the bytes read */

    struct str buffer;
    size_t used;
    long lines, games;
    bool ended;
};

/* The next game, borrowed until the next call. False at the end, or if err is set: the file cannot be read,
 * is not PGN, or has a game past PGN_MAX_BYTES. The unfinished last game of a cut-off archive is dropped. */
bool pgn_next(struct pgn_reader *reader, struct pgn_text *text, struct error *err);
void pgn_reader_free(struct pgn_reader *reader); /* leaves the input open */

/* The line ends among these bytes: LF, CRLF or a lone CR. *end must be readable. */
long pgn_count_lines(const char *begin, const char *end);

struct pgn_value {
    char text[256];
};

/* A tag's value, unescaped, trimmed and cut to fit. Empty if the tag is absent or "?". */
struct pgn_value pgn_tag(const struct pgn_text *text, enum pgn_tag tag);

int pgn_rating(const struct pgn_text *text, enum color color); /* 0 if unknown */
bool pgn_is_standard(const struct pgn_text *text);             /* as opposed to a variant, such as Chess960 */

struct pgn_ply {
    struct board board; /* before the move */
    struct move move;   /* perhaps the null move */
    struct pgn_span notes;
};

struct pgn_game { /* zeroed at first; playing another reuses its memory */
    const struct pgn_text *text;
    struct pgn_ply *plies; /* the main line */
    int length;
    struct board board; /* after the last move */
    const char *result; /* "1-0", "0-1" or "1/2-1/2"; NULL if unknown */
    size_t capacity;
};

/* Plays the main line. `text` is borrowed. On a broken game, err has the file, line and cause. */
bool pgn_play(const struct pgn_text *text, struct pgn_game *game, struct error *err);
void pgn_game_free(struct pgn_game *game);

/* The id of chess/game.h: tags, comments and layout do not change it. */
uint64_t pgn_game_id(const struct pgn_game *game);

/* The [%eval] of the position after a move, from White's side. Mate in n is 100000 - n. */
bool pgn_white_eval(const struct pgn_game *game, int ply, int *centipawns);

/* The [%clk] of the player who has made that move. */
bool pgn_clock(const struct pgn_game *game, int ply, double *seconds);

/* Is every [%clk] of the main line a time? If not, err has the file, line and cause. */
bool pgn_check_clocks(const struct pgn_game *game, struct error *err);
