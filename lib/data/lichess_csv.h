/* Rows of Lichess's puzzle database. A row is one line. */
#pragma once

#include "data/puzzle_entry.h"

#define NEITHER_HEADER_NOR_ROW \
    "neither a header with FEN and Moves, nor a row of Lichess's nine or ten columns"

struct lichess_csv;

bool is_lichess_header(const struct str *line);
bool is_empty_row(const char *line); /* nothing, or a spreadsheet's empty cells; the reader takes none */

/* For one file, whose header or first row shows what separates its fields. */
struct lichess_csv *lichess_csv_open(const struct str *first_line);
void lichess_csv_close(struct lichess_csv *csv);

enum line_status lichess_csv_read(struct lichess_csv *csv, const struct str *line, struct puzzle_entry *entry,
                                  struct error *err);
