/* What a search found, picked out of its `info` lines.
 *
 * An engine prints its best lines as a batch, numbered from 1, at each depth. A batch is trusted if it is the
 * last of its depth, was printed inside the node limit, and has one depth, distinct moves and no bound.
 * Stockfish also prints unfinished batches, on a stop and after three seconds; the rule passes over both, so
 * the result does not depend on how fast the machine is. */
#pragma once

#include "chess/board.h"

enum { INFO_MAX_LINES = 256 }; /* no position has more moves */

struct info_line {
    char move[6];
    char sequel[42]; /* the first moves after it, with spaces between; unchecked, and the last may be cut */
    int score_cp;    /* the mover's */
    float wdl[3];    /* the mover's chances of a win, a draw and a loss; zeros if the engine gave none */
};

struct info_batch {
    int depth, count;
    struct info_line lines[INFO_MAX_LINES];
};

struct info {        /* zeroed at first, but for node_limit */
    long node_limit; /* 0 for none */
    struct info_batch settled, latest;
    bool latest_is_sound;
};

/* One `info` line by itself, which is cut up in place. False unless it gives a scored move. */
struct info_report {
    long depth, rank, nodes;
    bool bound;
    struct info_line line;
};
bool info_parse(char *line, struct info_report *report);

/* Takes any line of the engine's output, and cuts it up in place. */
void info_read(struct info *info, char *line);

/* Once `bestmove` has come: the deepest of the widest trusted batches, best first. It may be empty. */
const struct info_batch *info_result(struct info *info);
