/* Reading and writing moves in UCI and SAN. SAN is first parsed into a pattern, which is then matched against
 * the legal moves. */
#include "chess/notation.h"

#include <string.h>

#include "base/memory.h"
#include "chess/typography.h"

enum { MAX_MOVE_TEXT = 20 }; /* the most characters that an error quotes, or parse_typeset converts */

char letter_on(const struct board *board, int square)
{
    const char *letters = board->colors[BLACK] & BIT(square) ? ".pnbrqk" : ".PNBRQK";
    return letters[board->squares[square]];
}

int square_read(const char *text)
{
    return is_file_letter(text[0]) && is_rank_digit(text[1]) ? SQUARE(text[0] - 'a', text[1] - '1')
                                                             : NO_SQUARE;
}

char *square_write(char *out, int square)
{
    *out++ = 'a' + FILE_OF(square);
    *out++ = '1' + RANK_OF(square);
    return out;
}

bool uci_move_parse(const char *text, size_t length, struct move *move)
{
    if (length != 4 && !(length == 5 && text[4] && strchr("nbrq", text[4])))
        return false;
    *move =
        (struct move){square_read(text), square_read(text + 2), length == 5 ? piece_of_letter(text[4]) : 0};
    return move->from != NO_SQUARE && move->to != NO_SQUARE;
}

static bool read_uci(const char *text, size_t length, struct move *move, struct error *err)
{
    return uci_move_parse(text, length, move) ||
           fail(err, "'%.*s' is not a UCI move such as e2e4", (int)MIN(length, MAX_MOVE_TEXT), text);
}

bool uci_move_read(const struct board *board, const char *text, struct move *move, struct error *err)
{
    return read_uci(text, strlen(text), move, err) &&
           (is_legal(board, *move) || fail(err, "'%s' is illegal", text));
}

bool lichess_move_read(const struct board *board, const char *text, size_t length, struct move *move,
                       struct error *err)
{
    if (!read_uci(text, length, move, err))
        return false;
    int home = board->turn == WHITE ? E1 : E8;
    if (move->from == home && board->squares[home] == KING && (move->to == home + 3 || move->to == home - 4))
        move->to = move->to > home ? home + 2 : home - 2;
    return is_legal(board, *move) || fail(err, "'%.*s' is illegal", (int)length, text);
}

struct move_text uci_of(struct move move)
{
    struct move_text uci = {0};
    *square_write(square_write(uci.text, move.from), move.to) = "\0pnbrq"[move.promotion];
    return uci;
}

/* What a SAN move specifies. `origins` has the from-squares that its disambiguation allows. */
struct pattern {
    enum piece piece, promotion;
    bitboard origins;
    int to;
};

/* The length of the move without any trailing +, #, !, ?, "ep" or "e.p.". */
static size_t length_without_suffixes(const char *text, size_t length)
{
    for (; length && !is_rank_digit(text[length - 1]); length--) {
        char last = text[length - 1];
        if (length > 2 && !memcmp(text + length - 2, "ep", 2))
            return length - 2;
        if (length > 4 && !memcmp(text + length - 4, "e.p.", 4))
            return length - 4;
        if (last != '+' && last != '#' && last != '!' && last != '?')
            break;
    }
    return length;
}

static bool parse_castling(const struct board *board, const char *text, size_t length, struct pattern *move)
{
    if ((length != 3 && length != 5) ||
        (memcmp(text, "O-O-O", length) != 0 && memcmp(text, "0-0-0", length) != 0))
        return false;
    int king = board->turn == WHITE ? E1 : E8;
    *move = (struct pattern){KING, NO_PIECE, BIT(king), length == 3 ? king + 2 : king - 2};
    return true;
}

/* Parses [piece] [file] [rank] [x or -] square [[=] piece]. Without a piece letter the piece is a pawn,
 * unless the whole from-square is given, as in UCI. */
static bool parse_move(const struct board *board, const char *text, size_t length, struct pattern *move)
{
    const char *end = text + length;
    *move = (struct pattern){.origins = ~(bitboard)0};
    if (length > 2 && (move->promotion = piece_of_letter(end[-1])))
        end -= end[-2] == '=' ? 2 : 1;
    if (end - text < 2 || (move->to = square_read(end - 2)) == NO_SQUARE)
        return false;
    end -= 2;

    if (*text < 'a' && (move->piece = piece_of_letter(*text)))
        text++;
    bool has_file = text < end && is_file_letter(*text);
    if (has_file)
        move->origins &= FILE_SQUARES(*text++ - 'a');
    bool has_rank = text < end && is_rank_digit(*text);
    if (has_rank)
        move->origins &= RANK_SQUARES(*text++ - '1');
    if (text < end && (*text == 'x' || *text == '-'))
        text++;

    if (!move->piece)
        move->piece = has_file && has_rank ? board->squares[first_square(move->origins)] : PAWN;
    if (move->piece == PAWN && !has_file)
        move->origins &= FILE_SQUARES(FILE_OF(move->to));
    return text == end;
}

static bool promotion_fits(const struct pattern *move)
{
    if (move->piece == PAWN && BIT(move->to) & BACK_RANKS)
        return move->promotion >= KNIGHT && move->promotion <= QUEEN;
    return move->promotion == NO_PIECE;
}

static bool parse_san(const struct board *board, const char *text, size_t length, struct pattern *move)
{
    size_t bare = length_without_suffixes(text, length);
    return parse_move(board, text, bare, move) || parse_castling(board, text, bare, move);
}

/* Like parse_san, after converting figurines and long dashes to ASCII. Such moves are rare, so this function
 * is tried second. */
static bool parse_typeset(const struct board *board, const char *text, size_t length, struct pattern *move)
{
    char plain[MAX_MOVE_TEXT];
    size_t count = 0;
    const char *end = text + length;
    for (; text < end && count < sizeof plain; count++) {
        size_t width = typographic_char(text, end, &plain[count]);
        if (!width)
            plain[count] = *text;
        text += MAX(width, 1);
    }
    return count && text == end && parse_san(board, plain, count, move);
}

/* The parsers are inlined, because this function is the inner loop of reading PGN. */
__attribute__((flatten)) bool san_read(const struct board *board, const char *text, size_t length,
                                       struct move *move, struct error *err)
{
    struct pattern pattern;
    int quoted = MIN(length, MAX_MOVE_TEXT);
    if (!parse_san(board, text, length, &pattern) && !parse_typeset(board, text, length, &pattern))
        return fail(err, "'%.*s' is not a move", quoted, text);
    bitboard origins = legal_origins(board, pattern.piece, pattern.origins, pattern.to);
    if (!origins || !promotion_fits(&pattern))
        return fail(err, "'%.*s' is illegal", quoted, text);
    *move = (struct move){pop_square(&origins), pattern.to, pattern.promotion};
    return !origins || fail(err, "'%.*s' is ambiguous", quoted, text);
}

/* Writes the piece letter and SAN's disambiguation: the file if that identifies the piece, else the rank,
 * else both. A pawn has no letter, and names its file only when it captures. */
static char *write_piece_and_origin(char *out, const struct board *board, struct move move)
{
    enum piece piece = board->squares[move.from];
    int file = FILE_OF(move.from), rank = RANK_OF(move.from);
    if (piece == PAWN) {
        if (is_capture(board, move))
            *out++ = 'a' + file;
        return out;
    }
    *out++ = PIECE_LETTERS[piece];
    bitboard others = legal_origins(board, piece, ~BIT(move.from), move.to);
    if (others && (!(others & FILE_SQUARES(file)) || others & RANK_SQUARES(rank)))
        *out++ = 'a' + file;
    if (others & FILE_SQUARES(file))
        *out++ = '1' + rank;
    return out;
}

struct move_text san_of(const struct board *board, struct move move)
{
    if (is_null_move(move))
        return (struct move_text){"--"};
    struct move_text san = {0};
    char *out = san.text;
    if (is_castling(board, move)) {
        out = stpcpy(out, move.to > move.from ? "O-O" : "O-O-O");
    } else {
        out = write_piece_and_origin(out, board, move);
        if (is_capture(board, move))
            *out++ = 'x';
        out = square_write(out, move.to);
        if (move.promotion) {
            *out++ = '=';
            *out++ = PIECE_LETTERS[move.promotion];
        }
    }
    struct board after = *board;
    make_move(&after, move);
    if (in_check(&after))
        *out = has_legal_move(&after) ? '+' : '#';
    return san;
}
