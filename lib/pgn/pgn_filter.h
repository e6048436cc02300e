/* Choosing games by their tags alone. */
#pragma once

#include "pgn/pgn.h"

#define SPEED_WORDS "ultrabullet|bullet|blitz|rapid|classical|correspondence"
enum speed { NO_SPEED = -1, ULTRABULLET, BULLET, BLITZ, RAPID, CLASSICAL, CORRESPONDENCE };

struct time_control {
    enum speed speed;       /* Lichess's, by the time for 40 moves */
    double base, increment; /* in seconds; base is 0 unless the text is "base" or "base+increment" */
};

struct time_control time_control_of(const char *text); /* a TimeControl tag's */

static inline bool is_clock(struct time_control control)
{
    return control.base || control.increment;
}

enum { MAX_TIME_CONTROLS = 64 };

struct pgn_filter { /* zeroed, it takes every game */
    long min_elo, max_elo, max_games;
    bool no_bots;
    struct string_list time_controls;

    struct time_control wanted[MAX_TIME_CONTROLS]; /* private */
    int wanted_count;
};

// clang-format off
#define OPT_PGN_FILTER(c) \
    OPT_LONG("min-elo", &(c)->min_elo, 1, 9999, "take games in which both players are rated N or more"), \
    OPT_LONG("max-elo", &(c)->max_elo, 1, 9999, "take games in which both players are rated N or less"), \
    OPT_LIST("time-control", &(c)->time_controls, "T,...", \
             "take games of these speeds (such as blitz,rapid) or clocks (600+5, in seconds)"), \
    OPT_FLAG("no-bots", &(c)->no_bots, "leave out games in which a player has the title BOT"), \
    OPT_LONG("max-games", &(c)->max_games, 1, OPTION_HUGE, "stop reading once N games are taken")
// clang-format on

/* Checks the options, once they are parsed. */
bool pgn_filter_prepare(struct pgn_filter *choice, struct error *err);

/* A game that lacks a rating or time control that is asked about is not chosen. max_games is the caller's. */
bool pgn_filter_accepts(const struct pgn_filter *choice, const struct pgn_text *text);
