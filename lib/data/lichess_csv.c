#include "data/lichess_csv.h"

#include <csv.h>
#include <string.h>

#include "base/memory.h"

enum column { ID, FEN, MOVES, RATING, THEMES, COLUMN_COUNT };
enum { NO_COLUMN = -1, MAX_RATING = 100000, MAX_THEMES_TEXT = 4096 };

static const char *const column_names[] = {"PuzzleId", "FEN", "Moves", "Rating", "Themes"};
static const int lichess_indexes[] = {0, 1, 2, 3, 7};
static const char separators[] = ",;\t|";

struct lichess_csv {
    struct csv_parser parser;
    int indexes[COLUMN_COUNT]; /* where each column is in a row, or NO_COLUMN */
    int header_columns;        /* 0 if there is no header */

    struct str cells; /* the current row's cells, each followed by a NUL */
    size_t *starts, capacity;
    int count;
};

static void start_parser(struct csv_parser *parser, unsigned char separator)
{
    csv_init(parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(parser, separator);
}

static struct lichess_csv *open_with(char separator)
{
    struct lichess_csv *csv = xcalloc(1, sizeof *csv);
    start_parser(&csv->parser, separator);
    memcpy(csv->indexes, lichess_indexes, sizeof csv->indexes);
    return csv;
}

void lichess_csv_close(struct lichess_csv *csv)
{
    if (!csv)
        return;
    csv_free(&csv->parser);
    str_free(&csv->cells);
    free(csv->starts);
    free(csv);
}

static void add_cell(void *text, size_t length, void *context)
{
    struct lichess_csv *csv = context;
    RESERVE(csv->starts, csv->capacity, (size_t)csv->count + 1);
    csv->starts[csv->count++] = csv->cells.length;
    str_append(&csv->cells, text, length);
    str_putc(&csv->cells, '\0');
}

static bool split_row(struct lichess_csv *csv, const struct str *line, struct error *err)
{
    str_clear(&csv->cells);
    csv->count = 0;
    if (csv_parse(&csv->parser, line->data, line->length, add_cell, NULL, csv) == line->length &&
        csv_fini(&csv->parser, add_cell, NULL, csv) == 0)
        return true;
    unsigned char separator = csv_get_delim(&csv->parser); /* only a new parser clears libcsv's error */
    csv_free(&csv->parser);
    start_parser(&csv->parser, separator);
    return fail(err, "a quotation mark is out of place, or not closed on its line");
}

static const char *cell_at(const struct lichess_csv *csv, int index)
{
    return index == NO_COLUMN ? "" : csv->cells.data + csv->starts[index];
}

static const char *cell(const struct lichess_csv *csv, enum column column)
{
    return cell_at(csv, csv->indexes[column]);
}

/* Compares a heading with a name, ignoring case, spaces, hyphens and underscores: puzzle_id is PuzzleId. */
static bool is_heading(const char *text, const char *name)
{
    for (; *text; text++)
        if (!strchr("_- ", *text) && (!*name || (*text | 0x20) != (*name++ | 0x20)))
            return false;
    return !*name;
}

static int find_column(const struct lichess_csv *csv, enum column column)
{
    for (int index = 0; index < csv->count; index++)
        if (is_heading(cell_at(csv, index), column_names[column]))
            return index;
    return NO_COLUMN;
}

/* Returns the separator with which the line has a FEN column, or 0 if the line is not a header. */
static char header_separator(const struct str *line)
{
    for (const char *separator = separators; *separator; separator++) {
        struct lichess_csv *csv = open_with(*separator);
        bool found = split_row(csv, line, &(struct error){0}) && find_column(csv, FEN) != NO_COLUMN;
        lichess_csv_close(csv);
        if (found)
            return *separator;
    }
    return 0;
}

bool is_lichess_header(const struct str *line)
{
    return header_separator(line);
}

bool is_empty_row(const char *line)
{
    return !line[strspn(line, ",;\t|\" ")];
}

struct lichess_csv *lichess_csv_open(const struct str *first_line)
{
    char separator = header_separator(first_line);
    const char *first = strpbrk(first_line->data, ",;\t");
    return open_with(separator ? separator : first ? *first : '|');
}

static void read_header(struct lichess_csv *csv)
{
    csv->header_columns = csv->count;
    for (int column = 0; column < COLUMN_COUNT; column++)
        csv->indexes[column] = find_column(csv, column);
}

static bool check_columns(const struct lichess_csv *csv, struct error *err)
{
    if (!csv->header_columns && (csv->count <= csv->indexes[THEMES] + 1 || !*cell(csv, FEN)))
        return fail(err, NEITHER_HEADER_NOR_ROW);
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (csv->indexes[column] >= csv->count)
            return fail(err, "the row ends before its %s", column_names[column]);
    for (int column = 0; column < COLUMN_COUNT && csv->count < csv->header_columns; column++)
        if (csv->indexes[column] == csv->count - 1)
            return fail(err, "the row ends in its %s, which may be cut short", column_names[column]);
    for (int index = csv->header_columns; csv->header_columns && index < csv->count; index++)
        if (*cell_at(csv, index))
            return fail(err, "the row has %d fields, and the header %d", csv->count, csv->header_columns);
    return csv->indexes[MOVES] != NO_COLUMN || fail(err, "the header has no column Moves");
}

/* Returns the next word, and advances *text past it. At the end of the text, *length is 0. */
static const char *next_word(const char **text, size_t *length)
{
    const char *word = *text + strspn(*text, " \t");
    *length = strcspn(word, " \t");
    *text = word + *length;
    return word;
}

/* Lichess's FEN is the position before the opponent's move, so the solver makes the second move, the fourth
 * and so on. Sets *solved to the board after the solver's last move. */
static bool read_moves(const char *fen, const char *moves, struct puzzle_entry *entry, struct board *solved,
                       struct error *err)
{
    struct board board;
    if (!fen_read(fen, &board, err))
        return fail_in(err, "bad FEN");
    for (int ply = 0;; ply++) {
        size_t length;
        const char *word = next_word(&moves, &length);
        struct move move;
        if (!length)
            return true;
        if (!lichess_move_read(&board, word, length, &move, err) ||
            (ply % 2 && !puzzle_entry_add_step(entry, &board, move, err)))
            return fail_in(err, "move %d of Moves", ply + 1);
        make_move(&board, move);
        if (ply % 2)
            *solved = board;
    }
}

static bool read_id(const struct lichess_csv *csv, struct puzzle_entry *entry, struct error *err)
{
    const char *id = cell(csv, ID);
    if (strlen(id) > PUZZLE_ENTRY_MAX_ID)
        return fail(err, "PuzzleId is longer than %d bytes", PUZZLE_ENTRY_MAX_ID);
    puzzle_entry_set_id(entry, *id ? id : NULL);
    return true;
}

static bool read_rating(const char *text, struct puzzle_entry *entry, struct error *err)
{
    char *end;
    if (!*text)
        return true;
    entry->header.rating = strtod(text, &end);
    bool has_thousands = text[1] == '.' && !strpbrk(text, "eE"); /* 1.500, from a spreadsheet */
    return (!*end && !has_thousands && entry->header.rating >= 0 && entry->header.rating <= MAX_RATING) ||
           fail(err, "Rating is '%.40s', not a number such as 1500", text);
}

static bool read_themes(const struct lichess_csv *csv, const struct board *solved, struct puzzle_entry *entry,
                        struct error *err)
{
    const char *text = cell(csv, THEMES);
    if (csv->indexes[THEMES] == NO_COLUMN)
        puzzle_entry_guess_theme(entry, solved);
    if (strpbrk(text, ",;|[]") || (*text && !text[strspn(text, "0123456789")]))
        return fail(err, "Themes is '%.60s', not words with spaces between them", text);
    if (strlen(text) > MAX_THEMES_TEXT)
        return fail(err, "Themes is longer than %d bytes", MAX_THEMES_TEXT);
    size_t length;
    for (const char *word; word = next_word(&text, &length), length;)
        puzzle_entry_add_theme(entry, word, length);
    return true;
}

enum line_status lichess_csv_read(struct lichess_csv *csv, const struct str *line, struct puzzle_entry *entry,
                                  struct error *err)
{
    if (!split_row(csv, line, err))
        return LINE_BAD;
    if (find_column(csv, FEN) != NO_COLUMN) { /* a header may recur, if files were concatenated */
        read_header(csv);
        return LINE_NOTHING;
    }
    struct board solved;
    puzzle_entry_clear(entry);
    return check_columns(csv, err) && read_moves(cell(csv, FEN), cell(csv, MOVES), entry, &solved, err) &&
                   read_id(csv, entry, err) && read_rating(cell(csv, RATING), entry, err) &&
                   read_themes(csv, &solved, entry, err)
               ? LINE_PUZZLE
               : LINE_BAD;
}
