/* One puzzle, between its source and its records. Its head and its text can be stored as they are. */
#pragma once

#include "chess/notation.h"
#include "stream/record.h"

enum { PUZZLE_ENTRY_MAX_ID = 200 }; /* bytes, which leaves room for the index in a position_id */

struct puzzle_header {
    double rating; /* NAN if unknown */
    long length;   /* in solver moves */
    size_t id_at;
};

struct puzzle_entry { /* zeroed at first; the owner frees `text` */
    struct puzzle_header head;
    struct str text; /* strings, each with its NUL: a FEN and a move for each step, the id, then each theme */
};

/* An entry is built in this order. A step is false if its position is finished. An id of NULL is made from
 * the steps. */
void puzzle_entry_clear(struct puzzle_entry *entry);
bool puzzle_entry_add_step(struct puzzle_entry *entry, const struct board *board, struct move move,
                           struct error *err);
void puzzle_entry_set_id(struct puzzle_entry *entry, const char *id);
void puzzle_entry_add_theme(struct puzzle_entry *entry, const char *name,
                            size_t length); /* a repeat is ignored */

/* For a source with no themes: adds mateInN if there is a last step, and it leaves this board in checkmate.
 */
void puzzle_entry_guess_theme(struct puzzle_entry *entry, const struct board *solved);

static inline const char *puzzle_entry_id(const struct puzzle_entry *entry)
{
    return entry->text.data + entry->head.id_at;
}

/* Walks the themes, from NULL to NULL: for (const char *t = NULL; (t = puzzle_entry_next_theme(entry, t));).
 */
const char *puzzle_entry_next_theme(const struct puzzle_entry *entry, const char *theme);
bool puzzle_entry_has_theme(const struct puzzle_entry *entry, const char *name);

/* Opens an object in `fields` with what all the puzzle's records share, for the caller to add to. */
void puzzle_entry_begin_fields(const struct puzzle_entry *entry, struct str *fields);

/* Appends head.length records to `out`, each ending with those fields. */
void puzzle_entry_render(const struct puzzle_entry *entry, const struct str *fields, struct str *out);

/* What a reader makes of one line of its format. */
enum line_status {
    LINE_NOTHING, /* a header, or part of a puzzle */
    LINE_PUZZLE,  /* the entry is complete; one of length 0 is to be skipped */
    LINE_BAD,     /* err says why, and reading may go on */
};
