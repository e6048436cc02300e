/* Reading, validating and writing FEN. The functions are declared in chess/notation.h. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "chess/notation.h"

enum { MAX_FEN_LENGTH = 200, MAX_COUNTER = 999999 };

static const char castling_letters[] = "KQkq";
static const char *const color_names[] = {"White", "Black"};

/* Reads one rank of the piece placement, and advances *text past the slash that follows. */
static bool read_rank(const char **text, int rank, struct board *board, struct error *err)
{
    int file = 0;
    for (char c; (c = *(*text)++) && c != '/';) {
        enum piece piece = piece_of_letter(c);
        if (!piece && !is_rank_digit(c))
            return fail(err, "rank %d has a character that is neither a piece nor 1 to 8", rank + 1);
        if (piece && file < 8)
            put_piece(board, SQUARE(file, rank), c < 'a' ? WHITE : BLACK, piece);
        file += piece ? 1 : c - '0';
    }
    return file == 8 || fail(err, "rank %d has %d squares", rank + 1, file);
}

static bool read_placement(const char *text, struct board *board, struct error *err)
{
    int ranks = 1;
    for (const char *c = text; *c; c++)
        ranks += *c == '/';
    if (ranks != 8)
        return fail(err, "the board needs 8 ranks, and has %d", ranks);
    for (int rank = 7; rank >= 0; rank--)
        if (!read_rank(&text, rank, board, err))
            return false;
    return true;
}

/* Each piece beyond the starting set must be a promoted pawn, and so counts against the eight pawns. */
static bool check_piece_counts(const struct board *board, enum color color, struct error *err)
{
    static const int at_start[] = {[KNIGHT] = 2, [BISHOP] = 2, [ROOK] = 2, [QUEEN] = 1};
    const char *name = color_names[color];
    int kings = count_squares(pieces_of(board, color, KING));
    if (kings != 1)
        return fail(err, "%s has %s king", name, kings ? "more than one" : "no");
    if (pieces_of(board, color, PAWN) & BACK_RANKS)
        return fail(err, "%s has a pawn on the first or last rank", name);
    int pawns = count_squares(pieces_of(board, color, PAWN));
    for (int piece = KNIGHT; piece <= QUEEN; piece++)
        pawns += MAX(count_squares(pieces_of(board, color, piece)) - at_start[piece], 0);
    return pawns <= 8 || fail(err, "%s has more than 8 pawns and promoted pieces", name);
}

static bool read_turn(const char *text, struct board *board, struct error *err)
{
    if (strcmp(text, "w") != 0 && strcmp(text, "b") != 0)
        return fail(err, "the side to move is '%s', not w or b", text);
    board->turn = *text == 'w' ? WHITE : BLACK;
    if (checkers(board, !board->turn))
        return fail(err, "%s is in check but not to move", color_names[!board->turn]);
    return count_squares(checkers(board, board->turn)) <= 2 ||
           fail(err, "%s is in check from more than two pieces", color_names[board->turn]);
}

/* A right is stale if the king or rook is not on its starting square. `drop_stale` ignores such a right,
 * which is otherwise an error. read_en_passant treats an impossible square in the same way. */
static bool read_castling(const char *text, bool drop_stale, struct board *board, struct error *err)
{
    static const int kings[] = {E1, E1, E8, E8}, rooks[] = {H1, A1, H8, A8};
    if (!strcmp(text, "-"))
        return true;
    for (const char *c = text; *c; c++) {
        const char *letter = strchr(castling_letters, *c);
        if (!letter || strchr(c + 1, *c))
            return fail(err, "the castling rights are '%s', not - or some of KQkq", text);
        int right = letter - castling_letters;
        enum color color = right / 2;
        if (pieces_of(board, color, KING) & BIT(kings[right]) &&
            pieces_of(board, color, ROOK) & BIT(rooks[right]))
            board->castling |= 1 << right;
        else if (!drop_stale)
            return fail(err, "castling right %c needs the king and that rook on their first squares", *c);
    }
    return true;
}

static bool read_en_passant(const char *text, bool drop_stale, struct board *board, struct error *err)
{
    if (!strcmp(text, "-"))
        return true;
    int square = square_read(text), forward = board->turn == WHITE ? 8 : -8;
    if (square == NO_SQUARE || text[2])
        return fail(err, "the en passant square is '%s', not - or a square", text);
    if (RANK_OF(square) != (board->turn == WHITE ? 5 : 2) || board->squares[square] ||
        board->squares[square + forward] || !(pieces_of(board, !board->turn, PAWN) & BIT(square - forward)))
        return drop_stale || fail(err, "no pawn has just passed the en passant square %s", text);
    set_en_passant_if_legal(board, square);
    return true;
}

static bool read_counter(const char *text, const char *name, int *counter, struct error *err)
{
    if (!text)
        return true;
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 0 || value > MAX_COUNTER)
        return fail(err, "the %s is '%s', not a number from 0 to %d", name, text, MAX_COUNTER);
    *counter = value;
    return true;
}

static bool is_space(char c)
{
    return c <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n');
}

/* Splits the text at white space, in place. Stores the first six fields, and returns the number of all. */
static int split_fields(char *text, const char *fields[6])
{
    for (int count = 0;; count++) {
        while (is_space(*text))
            *text++ = '\0';
        if (!*text)
            return count;
        if (count < 6)
            fields[count] = text;
        while (*text && !is_space(*text))
            text++;
    }
}

static bool read_fields(const char *text, bool drop_stale, struct board *board, struct error *err)
{
    char copy[MAX_FEN_LENGTH + 1];
    const char *fields[6] = {0};
    if (strlen(text) > MAX_FEN_LENGTH)
        return fail(err, "longer than %d characters", MAX_FEN_LENGTH);
    int count = split_fields(memcpy(copy, text, strlen(text) + 1), fields);
    if (count < 4 || count > 6)
        return fail(err, "needs 4 to 6 fields, and has %d", count);

    *board = (struct board){.en_passant = NO_SQUARE};
    if (!read_placement(fields[0], board, err) || !check_piece_counts(board, WHITE, err) ||
        !check_piece_counts(board, BLACK, err) || !read_turn(fields[1], board, err) ||
        !read_castling(fields[2], drop_stale, board, err) ||
        !read_en_passant(fields[3], drop_stale, board, err) ||
        !read_counter(fields[4], "halfmove clock", &board->halfmove_clock, err) ||
        !read_counter(fields[5], "move number", &board->move_number, err))
        return false;
    board->move_number = MAX(board->move_number, 1);
    return true;
}

/* A non-ASCII byte is usually invisible in a pasted FEN, so it is reported instead of the error it caused. */
static bool read_fen(const char *text, bool drop_stale, struct board *board, struct error *err)
{
    if (read_fields(text, drop_stale, board, err))
        return true;
    for (const char *c = text; *c; c++)
        if (!isascii(*c))
            return fail(err, "byte %td is not ASCII; is it a no-break space or a long dash?", c - text + 1);
    return false;
}

bool fen_read(const char *text, struct board *board, struct error *err)
{
    return read_fen(text, false, board, err);
}

bool fen_read_setup(const char *text, struct board *board, struct error *err)
{
    return read_fen(text, true, board, err);
}

static char *write_rank(char *out, const struct board *board, int rank)
{
    int file = 0; /* the next file to write */
    for (bitboard pieces = occupied_squares(board) & RANK_SQUARES(rank); pieces; file++) {
        int square = pop_square(&pieces);
        if (FILE_OF(square) > file)
            *out++ = '0' + FILE_OF(square) - file;
        file = FILE_OF(square);
        *out++ = (board->colors[WHITE] & BIT(square) ? PIECE_LETTERS : " pnbrqk")[board->squares[square]];
    }
    if (file < 8)
        *out++ = '0' + 8 - file;
    return out;
}

struct fen fen_of(const struct board *board)
{
    struct fen fen;
    char *out = fen.text;
    for (int rank = 7; rank >= 0; rank--) {
        out = write_rank(out, board, rank);
        *out++ = rank ? '/' : ' ';
    }
    out = stpcpy(out, board->turn == WHITE ? "w " : "b ");
    for (int right = 0; right < 4; right++)
        if (board->castling & 1 << right)
            *out++ = castling_letters[right];
    out = stpcpy(out, board->castling ? " " : "- ");
    out = board->en_passant == NO_SQUARE ? stpcpy(out, "-") : square_write(out, board->en_passant);
    snprintf(out, fen.text + sizeof fen.text - out, " %d %d", board->halfmove_clock, board->move_number);
    return fen;
}
