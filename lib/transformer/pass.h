/* A pass: the due nodes of a forest and its targets, as the lists of numbers that the operations take. */
#pragma once

#include "compute/backend.h"
#include "transformer/forest.h"

struct pass_size {
    int slots;     /* in the forest */
    int rows;      /* slots computed now */
    int keys;      /* entries in all the lists of keys */
    int targets;   /* asked for */
    int head_rows; /* rows that have a target */
};

/* Enough for any pass over a forest of so many slots, so deep, with so many targets. */
struct pass_size pass_bound(long slots, int depth, long targets);

/* A device that replays recorded passes needs them to come in few sizes. So a pass can be padded with rows
 * that see only themselves and with head rows that have no target, which change no result and have no
 * gradient. */
enum padding {
    PAD_NOTHING,
    PAD_WHOLE, /* for a pass over every slot */
    PAD_PART,  /* for one of several over a forest, which then all have the same number of slots */
};
struct pass_size pass_padded(struct pass_size size, enum padding padding);

struct pass_lists {
    struct mat token, position; /* (rows) */
    struct attention_mask mask;
    struct mat head_row;                         /* (head_rows): which rows they are */
    struct mat target_token, first_target, list; /* as struct softmax has them */
    struct mat seed;                             /* (1), of dropout; left zero */
    struct mat all;                              /* one list that spans the others */
};

struct pass_lists pass_lists_place(struct arena *arena, struct pass_size size);

struct pass { /* zeroed at first; building again reuses its memory */
    struct pass_size size, padded;
    struct pass_lists host; /* of the padded size */
    int *head_row_of;       /* each target's */

    /* Private. */
    int *memory, *work;
    size_t capacity, work_capacity;
};

/* Takes the forest's due nodes and its targets, and leaves it with none. */
void pass_build(struct pass *pass, struct forest *forest, enum padding padding);
void pass_free(struct pass *pass);
