/* The chess in a record: its position, its teacher's moves, its training target and its group.
 * Each reader is false after setting record->bad. Nothing here allocates. */
#pragma once

#include "chess/notation.h"
#include "stream/record.h"

struct scored_move {
    struct move move;
    int score_cp; /* the mover's */
};

struct scored_moves {
    int count;
    struct scored_move moves[MAX_MOVES]; /* legal, distinct and best first */
};

struct position {
    struct board board;
    char id[256];                /* `position_id`, else `example_id`, else a hash of the FEN */
    struct scored_moves teacher; /* `teacher_moves`; count is 0 without them */
};

/* `fen` must be valid and not finished. */
bool position_read(struct record *record, struct position *position);

/* Only `fen`, which may be finished. */
bool position_read_board(struct record *record, struct board *board);

/* A player's `move`, which need not be legal. Without one, the null move. */
bool position_read_answer(struct record *record, struct move *move);

/* `ply`; without one, the board's. */
bool position_read_ply(struct record *record, const struct board *board, int *ply);

/* `played`, which must be legal. Without one, the null move. */
bool position_read_played(struct record *record, const struct board *board, struct move *move);

/* Emits `position_id` into record->added, unless the record has one. */
void position_add_id(struct record *record, const struct position *position);

/* Emits `teacher_moves` into an open object. */
void position_emit_teacher(const struct scored_moves *moves, struct str *out);

/* For OPT_CHOICE("target", ...), whose variable starts as TARGET_FIRST_PRESENT. */
#define TARGET_WORDS "teacher_moves|target_move|solution|played"
enum target { TARGET_FIRST_PRESENT = -1, TARGET_TEACHER, TARGET_MOVE, TARGET_SOLUTION, TARGET_PLAYED };

bool position_has_target(const struct record *record, const struct position *position, enum target source);

/* The moves to train on: at least one. A lone move scores 0. A `solution` that is a line gives its first. */
bool position_target(struct record *record, const struct position *position, enum target source,
                     struct scored_moves *target);

/* A hash of `moves_id`, else of `game_id`, else of `puzzle_id`; 0 if the record has none of them. */
bool position_read_game(struct record *record, uint64_t *game);

/* That hash, else the position's symmetric_key. The records of one group are not independent: they share a
 * split, and count together in an interval. */
bool position_group(struct record *record, const struct board *board, uint64_t *group);
