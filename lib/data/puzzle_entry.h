/* One puzzle, between its source and its records. Its head and its text can be stored as they are. */
#pragma once

#include "chess/notation.h"
#include "stream/record.h"

enum { ENTRY_MAX_ID = 200 }; /* bytes, which leaves room for the index in a position_id */

struct entry_head {
    double rating; /* NAN if unknown */
    long length;   /* in solver moves */
    size_t id_at;
};

struct puzzle_entry { /* zeroed at first; the owner frees `text` */
    struct entry_head head;
    struct str text; /* strings, each with its NUL: a FEN and a move for each step, the id, then each theme */
};

/* An entry is built in this order. A step is false if its position is finished. An id of NULL is made from
 * the steps. */
void entry_clear(struct puzzle_entry *entry);
bool entry_add_step(struct puzzle_entry *entry, const struct board *board, struct move move,
                    struct error *err);
void entry_set_id(struct puzzle_entry *entry, const char *id);
void entry_add_theme(struct puzzle_entry *entry, const char *name, size_t length); /* a repeat is ignored */

/* For a source with no themes: adds mateInN if there is a last step, and it leaves this board in checkmate.
 */
void entry_guess_theme(struct puzzle_entry *entry, const struct board *solved);

static inline const char *entry_id(const struct puzzle_entry *entry)
{
    return entry->text.data + entry->head.id_at;
}

/* Walks the themes, from NULL to NULL: for (const char *t = NULL; (t = entry_next_theme(entry, t));). */
const char *entry_next_theme(const struct puzzle_entry *entry, const char *theme);
bool entry_has_theme(const struct puzzle_entry *entry, const char *name);

/* Opens an object in `fields` with what all the puzzle's records share, for the caller to add to. */
void entry_begin_fields(const struct puzzle_entry *entry, struct str *fields);

/* Appends head.length records to `out`, each ending with those fields. */
void entry_render(const struct puzzle_entry *entry, const struct str *fields, struct str *out);

/* What a reader makes of one line of its format. */
enum line_outcome {
    LINE_NOTHING, /* a header, or part of a puzzle */
    LINE_PUZZLE,  /* the entry is complete; one of length 0 is to be skipped */
    LINE_BAD,     /* err says why, and reading may go on */
};
