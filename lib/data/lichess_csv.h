/* Rows of Lichess's puzzle database. A row is one line. */
#pragma once

#include "data/entry.h"

struct lichess_csv;

/* For one file, whose first line shows what separates its fields. */
struct lichess_csv *lichess_csv_open(const char *first_line);
void lichess_csv_close(struct lichess_csv *csv);

enum line_outcome lichess_csv_read(struct lichess_csv *csv, const struct str *line,
                                   struct puzzle_entry *entry, struct error *err);
