/* Selects games by their tags (player, rating, time control and title), without parsing their moves. */
#pragma once

#include "pgn/pgn.h"

/* Lichess's speed categories, which go by the time for 40 moves. */
#define SPEED_WORDS "ultrabullet|bullet|blitz|rapid|classical|correspondence"
enum speed { NO_SPEED = -1, ULTRABULLET, BULLET, BLITZ, RAPID, CLASSICAL, CORRESPONDENCE };

struct time_control {
    enum speed speed;       /* NO_SPEED if the text cannot be parsed */
    double base, increment; /* in seconds; both 0 unless the text is "base" or "base+increment" */
};

/* Parses the value of a TimeControl tag. */
struct time_control time_control_of(const char *text);

/* Is the time control a base time with an optional increment, such as 600 or 600+5? */
static inline bool is_clock(struct time_control control)
{
    return control.base || control.increment;
}

enum { MAX_TIME_CONTROLS = 64 };

/* A zero-initialised filter accepts every game. */
struct pgn_filter {
    long min_elo, max_elo, max_games;
    bool no_bots;
    const char *player; /* who must be White or Black; NULL for anyone */
    struct string_list time_controls;

    struct time_control wanted[MAX_TIME_CONTROLS]; /* private: `time_controls`, parsed */
    int wanted_count;
};

// clang-format off
#define OPT_PGN_FILTER(c) \
    OPT_LONG("min-elo", &(c)->min_elo, 1, 9999, "use only games in which both players are rated N or more"), \
    OPT_LONG("max-elo", &(c)->max_elo, 1, 9999, "use only games in which both players are rated N or less"), \
    OPT_LIST("time-control", &(c)->time_controls, "T,...", \
             "use only these speeds (blitz,rapid) or clocks (600+5, in seconds)"), \
    OPT_FLAG("no-bots", &(c)->no_bots, "leave out games in which a player has the title BOT"), \
    OPT_LONG("max-games", &(c)->max_games, 1, OPTION_HUGE, "stop after N matching games, even broken ones")
// clang-format on

/* Checks the options and parses the time controls. Call it once, after the command line is read. */
bool pgn_filter_prepare(struct pgn_filter *tag_filter, struct error *err);

/* Is this side the filter's player? Case is ignored, and with no player every side is. */
bool pgn_filter_wants_side(const struct pgn_filter *tag_filter, const struct pgn_text *text,
                           enum color color);

/* A game is rejected if it lacks a rating or time control that the filter tests. The caller enforces
 * max_games. */
bool pgn_filter_accepts(const struct pgn_filter *tag_filter, const struct pgn_text *text);
