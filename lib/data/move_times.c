#include "data/move_times.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "chess/notation.h"
#include "stream/bottom_k.h"

/* The first row excludes games, and the second excludes moves. move_times.h defines them. */
// clang-format off
enum exclusion {
    NO_CLOCKS, NO_CONTROL, BERSERK, RISING_CLOCK, NEGATIVE_TIME,
    FIRST_MOVE, NULL_MOVE, MISSING_CLOCK,
    INCLUDED
};
static const char *const exclusion_names[] = {
    "no_clocks", "no_time_control", "berserk", "rising_clock", "negative_time",
    "first_move", "null_move", "missing_clock",
};
// clang-format on

struct move_times {
    struct filter *filter;
    const struct move_times_settings *settings;
    struct bottom_k sample;
    atomic_long excluded[INCLUDED], games, moves, premoves;
};

struct clocked_game {
    const struct pgn_game *game;
    const char *control_text;
    struct time_control control;
    double *clock_after; /* for each ply, the mover's clock after the move, or NAN */
};

/* The time spent on ply i >= 2, or NAN if a clock is missing. It is rounded to the millisecond, so that a
 * premove takes exactly 0 even if the clocks have tenths. Adding 0.0 turns -0 into 0. */
static double seconds_spent(const struct clocked_game *timed, int i)
{
    return round(1000 * (timed->clock_after[i - 2] - timed->clock_after[i] + timed->control.increment)) /
               1000 +
           0.0;
}

/* The clock does not run for a player's first move, so after that move a berserk player has about half the
 * base time. */
static bool is_berserk(const struct clocked_game *timed)
{
    double half = timed->control.base / 2;
    for (int i = 0; i < MIN(2, timed->game->length); i++)
        if (timed->game->plies[i].board.move_number == 1 && timed->clock_after[i] >= half - 5 &&
            timed->clock_after[i] <= half + 0.1)
            return true;
    return false;
}

static enum exclusion game_exclusion(const struct clocked_game *timed)
{
    bool has_clocks = false, negative = false;
    for (int i = 0; i < timed->game->length; i++) {
        has_clocks = has_clocks || !isnan(timed->clock_after[i]);
        negative = negative || (i >= 2 && seconds_spent(timed, i) < 0);
    }
    if (!has_clocks)
        return NO_CLOCKS;
    if (!is_clock(timed->control))
        return NO_CONTROL;
    if (is_berserk(timed))
        return BERSERK;
    if (negative)
        return timed->control.increment ? NEGATIVE_TIME : RISING_CLOCK;
    return INCLUDED;
}

static enum exclusion move_exclusion(const struct clocked_game *timed, int i)
{
    if (i < 2)
        return FIRST_MOVE;
    if (is_null_move(timed->game->plies[i].move))
        return NULL_MOVE;
    return isnan(seconds_spent(timed, i)) ? MISSING_CLOCK : INCLUDED;
}

static void emit_move(const struct clocked_game *timed, int i, const char *game_id, struct str *out)
{
    const struct pgn_ply *ply = &timed->game->plies[i];
    struct pgn_value player = pgn_tag(timed->game->text, TAG_WHITE + ply->board.turn);
    int rating = pgn_rating(timed->game->text, ply->board.turn);
    emit_open(out, NULL, '{');
    emit_string(out, "game_id", game_id);
    emit_long(out, "ply", board_ply(&ply->board));
    emit_string(out, "fen", fen_of(&ply->board).text);
    emit_string(out, "played", uci_of(ply->move).text);
    emit_string(out, "player", *player.text ? player.text : NULL);
    emit_double(out, "rating", rating ? (double)rating : NAN);
    emit_string(out, "time_control", timed->control_text);
    emit_double(out, "clock", timed->clock_after[i - 2]);
    emit_double(out, "opponent_clock", timed->clock_after[i - 1]);
    emit_double(out, "seconds", seconds_spent(timed, i));
    emit_close(out, '}');
    str_putc(out, '\n');
}

static long emit_moves(struct move_times *state, const struct clocked_game *timed, struct str *out)
{
    char game_id[17];
    snprintf(game_id, sizeof game_id, "%016" PRIx64, pgn_game_id(timed->game));
    long moves = 0, premoves = 0;
    for (int i = 0; i < timed->game->length; i++) {
        enum exclusion exclusion = move_exclusion(timed, i);
        if (exclusion != INCLUDED) {
            state->excluded[exclusion]++;
            continue;
        }
        emit_move(timed, i, game_id, out);
        moves++;
        premoves += seconds_spent(timed, i) == 0;
    }
    state->games++;
    state->moves += moves;
    state->premoves += premoves;
    return moves;
}

static long visit(void *context, const struct pgn_game *game, struct str *out)
{
    struct move_times *state = context;
    struct pgn_value tag = pgn_tag(game->text, TAG_TIME_CONTROL);
    struct clocked_game timed = {.game = game, .control_text = tag.text};
    if (state->settings->assumed_control && !is_clock(time_control_of(tag.text)))
        timed.control_text = state->settings->assumed_control;
    timed.control = time_control_of(timed.control_text);
    timed.clock_after = xcalloc(game->length + 1, sizeof *timed.clock_after);
    for (int i = 0; i < game->length; i++)
        if (!pgn_clock(game, i, &timed.clock_after[i]))
            timed.clock_after[i] = NAN;

    long moves = 0;
    enum exclusion exclusion = game_exclusion(&timed);
    if (exclusion == INCLUDED)
        moves = emit_moves(state, &timed, out);
    else
        state->excluded[exclusion]++;
    free(timed.clock_after);
    return moves;
}

/* Writes a batch of records, or adds them to the sample. A record's priority is a seeded hash of its text. */
static void collect(void *context, const struct str *lines, long count)
{
    struct move_times *state = context;
    if (!state->settings->count) {
        filter_write_text(state->filter, lines->data, lines->length, count);
        return;
    }
    for (const char *line = lines->data, *end; (end = strchr(line, '\n')); line = end + 1) {
        size_t length = end + 1 - line;
        bottom_k_add(&state->sample, hash_bytes(state->settings->seed, line, length), line, length);
    }
}

/* Reports the counts of the exclusions in [first, end), and returns their sum. */
static long report_exclusions(const struct move_times *state, const char *unit, const char *key, int first,
                              int end)
{
    struct str *facts = &state->filter->facts, words = {0};
    long sum = 0;
    emit_open(facts, key, '{');
    for (int i = first; i < end; i++) {
        long count = state->excluded[i];
        emit_long(facts, exclusion_names[i], count);
        str_printf(&words, "%s %ld %s", i > first ? "," : "", count, exclusion_names[i]);
        sum += count;
    }
    emit_close(facts, '}');
    note("%s excluded:%s", unit, words.data);
    str_free(&words);
    return sum;
}

void write_move_times(struct filter *filter, struct pgn_scan scan, const struct move_times_settings *settings)
{
    struct move_times state = {filter, settings, .sample = {.k = settings->count}};
    scan.check_clocks = true;
    scan.context = &state;
    scan.visit = visit;
    scan.collect = collect;
    pgn_scan_run(filter, &scan);
    bottom_k_write(&state.sample, filter);
    bottom_k_free(&state.sample);

    emit_open(&filter->facts, "timed", '{');
    emit_long(&filter->facts, "games", state.games);
    emit_long(&filter->facts, "moves", state.moves);
    emit_long(&filter->facts, "premoves", state.premoves);
    emit_close(&filter->facts, '}');
    filter->skipped += report_exclusions(&state, "games", "excluded_games", NO_CLOCKS, FIRST_MOVE);
    report_exclusions(&state, "moves", "excluded_moves", FIRST_MOVE, INCLUDED);
    if (state.excluded[NO_CONTROL] && !settings->assumed_control)
        note("use --assume-time-control for games whose TimeControl tag is not of the form 600+5");
}
