/* A parser for the CSV of Lichess's puzzle database, including copies saved by a spreadsheet.
 *
 * Each row is one line. The separator is a comma, semicolon, tab or |. With a header, columns are found by
 * name, in any order or case, and the first of two equal names is used. Without a header, columns are in
 * Lichess's order. Only FEN and Moves are required. If there is no Themes column, a puzzle whose last move
 * mates gets the theme mateInN. */
#pragma once

#include "data/puzzle_entry.h"

#define NEITHER_HEADER_NOR_ROW \
    "neither a header with FEN and Moves, nor a row of Lichess's nine or ten columns"

struct lichess_csv;

/* Does the line have a column named FEN? */
bool is_lichess_header(const struct str *line);

/* Is the line blank, or only empty cells? Do not pass such a line to lichess_csv_read. */
bool is_empty_row(const char *line);

/* Creates a parser for one file. The separator is detected from the file's header or first row. */
struct lichess_csv *lichess_csv_open(const struct str *first_line);
void lichess_csv_close(struct lichess_csv *csv);

/* Parses a header or a row. A row is bad if it has more fields than the header, or may be truncated within a
 * column that is used. A row with fewer than two moves gives an entry of length 0. */
enum line_status lichess_csv_read(struct lichess_csv *csv, const struct str *line, struct puzzle_entry *entry,
                                  struct error *err);
