/* Whether a move solves a puzzle's position. docs/puzzles.md gives the rules. One thread uses a judge. */
#pragma once

#include "engine/stockfish.h"
#include "puzzle/puzzle_position.h"

struct judge_settings {
    long depth, movetime_ms; /* of Stockfish's searches */
};

#define JUDGE_DEFAULTS .depth = 20, .movetime_ms = 10000

struct judge { /* zeroed at first, but for the first two */
    struct judge_settings settings;
    const struct stockfish_settings *stockfish;

    /* Private. */
    struct pool *pool; /* NULL until the first search */
    long searches;
};

/* Who forces mate, and in how many moves of their own. */
struct mate_status {
    enum { NOBODY_MATES, SOLVER_MATES, OPPONENT_MATES } who;
    int moves;
    bool searched; /* by Stockfish; else NOBODY_MATES only means not within PROVEN_MOVES */
};

/* What the judge knows of one position. */
struct judge_state {
    const struct puzzle_position *task;
    bool blind; /* as modulo's critic: where there is a mate, the recorded move must prove itself too */
    struct mate_status before;
    struct move_list solutions; /* the moves that are right with no word from Stockfish */
};

struct verdict {
    bool correct;

    /* Private. */
    bool looked_ahead;
    struct mate_status after;
};

void judge_state_init(struct judge_state *state, const struct puzzle_position *task, bool blind);

/* The move is legal. A status other than SEARCH_OK sets err. */
enum search_status judge_move(struct judge *judge, struct judge_state *state, struct move move,
                              struct verdict *verdict, struct error *err);

/* What a judged move leaves, for a critic to tell. It costs a proof, unless the verdict took one. */
struct mate_status mate_status_after(const struct judge_state *state, struct move move,
                                     const struct verdict *verdict);

struct fingerprint judge_id(const struct judge *judge); /* of the rules and the settings, not the engine */
const char *judge_engine(const struct judge *judge);    /* its `id name`; NULL if it was never needed */
void judge_emit_facts(const struct judge *judge, struct str *facts); /* the manifest's `judge` */
void judge_free(struct judge *judge);
