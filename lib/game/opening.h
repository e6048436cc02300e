/* The opening book: the positions that games start from, with the moves that lead to each.
 *
 * The built-in book, data/openings.jsonl, has 256 openings, made by choosing at random among Stockfish's
 * good moves. Each ends in a position that a search of 30,000 nodes scores within 50 centipawns of 0. */
#pragma once

#include "base/digest.h"
#include "chess/game.h"

struct opening {
    char *id; /* from the file, or else the opening's fingerprint */
    struct board start;
    struct move *moves;
    int length;
};

/* A zeroed book is empty. */
struct book {
    struct opening *openings;
    int count;
    size_t capacity;
    long repeats; /* openings left out because they end in the same position as an earlier opening */
};

/* Adds the openings of a JSONL, EPD or PGN file, whose format is detected from its first line. A NULL path
 * adds the built-in book. In a PGN list with no tags, each opening must end with *. Fails on an opening that
 * is already over, or has `max_plies` plies or more. */
bool book_read(struct book *book, const char *path, int max_plies, struct error *err);

/* Adds the standard starting position, as an opening with no moves. */
void book_add_start(struct book *book);
void book_shuffle(struct book *book, uint64_t seed);
void book_free(struct book *book);

/* Restarts `game` at the opening's start, and plays the opening's moves. */
void opening_play(const struct opening *opening, struct game *game);

/* These hash the starting positions and the moves, but not the ids. A book's hash depends on its order. */
struct fingerprint opening_fingerprint(const struct opening *opening);
struct fingerprint book_fingerprint(const struct book *book);
