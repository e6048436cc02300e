/* The positions that games begin from, with the moves that led there. */
#pragma once

#include "base/digest.h"
#include "chess/game.h"

struct opening {
    char *id;
    struct board start;
    struct move *moves;
    int length;
};

struct book { /* zeroed at first */
    struct opening *openings;
    int count;
    size_t capacity;
    long repeats; /* left out, since they end in the position of an earlier one */
};

/* Adds a file of JSONL, EPD or PGN, told apart by its first line; with no path, data/openings.jsonl. Each
 * opening must leave a move to play within `max_plies`. */
bool book_read(struct book *book, const char *path, int max_plies, struct error *err);
void book_add_start(struct book *book); /* the usual first position */
void book_shuffle(struct book *book, uint64_t seed);
void book_free(struct book *book);

void opening_play(const struct opening *opening, struct game *game);

/* Of the start and the moves, and not of the ids. */
struct fingerprint opening_fingerprint(const struct opening *opening);
struct fingerprint book_fingerprint(const struct book *book);
