/* Extracts the result of a search from a UCI engine's `info` lines.
 *
 * At each depth, an engine prints a set of principal variations (PVs), numbered by `multipv` from 1. A set is
 * accepted only if it is the last set of its depth, was printed within the node limit, and has a single
 * depth, distinct moves and exact scores.
 *
 * Stockfish also prints sets from unfinished iterations: when it is stopped, and once a search has taken
 * three seconds. These can mix two depths. The rule rejects them, so the result does not depend on the
 * machine's speed. */
#pragma once

#include "chess/board.h"

enum { INFO_MAX_LINES = 256 }; /* more than the legal moves of any position */

/* One PV. */
struct pv_line {
    char move[6];          /* its first move, in UCI; not checked for legality */
    char continuation[42]; /* the next moves, separated by spaces; unchecked, and the last may be truncated */
    int score_cp;          /* centipawns, from the mover's point of view; see MATE_CP */
    float wdl[3];          /* the mover's win, draw and loss probabilities; zeros if the engine gave none */
};

/* The set of PVs of one depth, best first. */
struct pv_set {
    int depth, count;
    struct pv_line lines[INFO_MAX_LINES];
};

/* The state of reading one search. Set `node_limit`, and zero the other fields. */
struct info {
    long node_limit;                /* 0 for no limit */
    struct pv_set accepted, latest; /* the result so far, and the set that is being read */
    bool latest_is_valid;
};

/* The contents of a single `info` line. */
struct info_report {
    long depth, multipv, nodes; /* the second is the PV's number, or 1 if the line gives none */
    bool bound;                 /* the score is a lowerbound or an upperbound */
    struct pv_line line;
};

/* Parses one line, and modifies it in place. Returns false unless it is an `info` line with a score and a
 * PV. */
bool info_parse(char *line, struct info_report *report);

/* Processes the next line of the engine's output, and modifies it in place. Lines without a PV are
 * ignored. */
void info_read(struct info *info, char *line);

/* Call this after `bestmove`. Returns the deepest of the accepted sets with the most PVs. The result points
 * into `info`, and is empty if no set was accepted. */
const struct pv_set *info_result(struct info *info);
