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

/* A game counts under the first of its reasons that holds, and so does a move of the other games. */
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

struct timer {
    struct filter *filter;
    const struct move_times_settings *plan;
    struct bottom_k lottery;
    atomic_long excluded[INCLUDED], games, moves, premoves;
};

struct clocked_game {
    const struct pgn_game *game;
    const char *control_text;
    struct time_control control;
    double *after; /* by move: the mover's clock once it is made, or NAN */
};

/* To the millisecond, so that equal clocks in tenths differ by exactly 0. */
static double seconds_of(const struct clocked_game *c, int i)
{
    return round(1000 * (c->after[i - 2] - c->after[i] + c->control.increment)) / 1000 + 0.0;
}

/* The first move is free, so a player who has halved the clock still has that half before the second. */
static bool is_berserk(const struct clocked_game *c)
{
    double half = c->control.base / 2;
    for (int i = 0; i < MIN(2, c->game->length); i++)
        if (c->game->plies[i].board.move_number == 1 && c->after[i] >= half - 5 && c->after[i] <= half + 0.1)
            return true;
    return false;
}

static enum exclusion judge_game(const struct clocked_game *c)
{
    bool clocked = false, negative = false;
    for (int i = 0; i < c->game->length; i++) {
        clocked = clocked || !isnan(c->after[i]);
        negative = negative || (i >= 2 && seconds_of(c, i) < 0);
    }
    if (!clocked)
        return NO_CLOCKS;
    if (!is_clock(c->control))
        return NO_CONTROL;
    if (is_berserk(c))
        return BERSERK;
    if (negative)
        return c->control.increment ? NEGATIVE_TIME : RISING_CLOCK;
    return INCLUDED;
}

static enum exclusion judge_move(const struct clocked_game *c, int i)
{
    if (i < 2)
        return FIRST_MOVE;
    if (is_null_move(c->game->plies[i].move))
        return NULL_MOVE;
    return isnan(seconds_of(c, i)) ? MISSING_CLOCK : INCLUDED;
}

static void emit_move(const struct clocked_game *c, int i, const char *game_id, struct str *out)
{
    const struct pgn_ply *ply = &c->game->plies[i];
    struct pgn_value player = pgn_tag(c->game->text, TAG_WHITE + ply->board.turn);
    int rating = pgn_rating(c->game->text, ply->board.turn);
    emit_open(out, NULL, '{');
    emit_string(out, "game_id", game_id);
    emit_long(out, "ply", board_ply(&ply->board));
    emit_string(out, "fen", fen_of(&ply->board).text);
    emit_string(out, "played", uci_of(ply->move).text);
    emit_string(out, "player", *player.text ? player.text : NULL);
    emit_double(out, "rating", rating ? (double)rating : NAN);
    emit_string(out, "time_control", c->control_text);
    emit_double(out, "clock", c->after[i - 2]);
    emit_double(out, "opponent_clock", c->after[i - 1]);
    emit_double(out, "seconds", seconds_of(c, i));
    emit_close(out, '}');
    str_putc(out, '\n');
}

static long emit_moves(struct timer *timer, const struct clocked_game *c, struct str *out)
{
    char game_id[17];
    snprintf(game_id, sizeof game_id, "%016" PRIx64, pgn_game_id(c->game));
    long moves = 0, premoves = 0;
    for (int i = 0; i < c->game->length; i++) {
        enum exclusion exclusion = judge_move(c, i);
        if (exclusion != INCLUDED) {
            timer->excluded[exclusion]++;
            continue;
        }
        emit_move(c, i, game_id, out);
        moves++;
        premoves += seconds_of(c, i) == 0;
    }
    timer->games++;
    timer->moves += moves;
    timer->premoves += premoves;
    return moves;
}

static long visit(void *context, const struct pgn_game *game, struct str *out)
{
    struct timer *timer = context;
    struct pgn_value tag = pgn_tag(game->text, TAG_TIME_CONTROL);
    struct clocked_game c = {.game = game, .control_text = tag.text};
    if (timer->plan->assumed_control && !is_clock(time_control_of(tag.text)))
        c.control_text = timer->plan->assumed_control;
    c.control = time_control_of(c.control_text);
    c.after = xcalloc(game->length + 1, sizeof *c.after);
    for (int i = 0; i < game->length; i++)
        if (!pgn_clock(game, i, &c.after[i]))
            c.after[i] = NAN;

    long moves = 0;
    enum exclusion exclusion = judge_game(&c);
    if (exclusion == INCLUDED)
        moves = emit_moves(timer, &c, out);
    else
        timer->excluded[exclusion]++;
    free(c.after);
    return moves;
}

static void collect(void *context, const struct str *lines, long count)
{
    struct timer *timer = context;
    if (!timer->plan->count) {
        filter_write_text(timer->filter, lines->data, lines->length, count);
        return;
    }
    for (const char *line = lines->data, *end; (end = strchr(line, '\n')); line = end + 1) {
        size_t length = end + 1 - line;
        bottom_k_add(&timer->lottery, hash_bytes(timer->plan->seed, line, length), line, length);
    }
}

/* Returns their sum. */
static long give_exclusions(const struct timer *timer, const char *unit, const char *key, int first, int end)
{
    struct str *facts = &timer->filter->facts, words = {0};
    long sum = 0;
    emit_open(facts, key, '{');
    for (int i = first; i < end; i++) {
        long count = timer->excluded[i];
        emit_long(facts, exclusion_names[i], count);
        str_printf(&words, "%s %ld %s", i > first ? "," : "", count, exclusion_names[i]);
        sum += count;
    }
    emit_close(facts, '}');
    note("%s excluded:%s", unit, words.data);
    str_free(&words);
    return sum;
}

void write_move_times(struct filter *filter, struct pgn_scan scan, const struct move_times_settings *plan)
{
    struct timer timer = {filter, plan, .lottery = {.places = plan->count}};
    scan.clocked = true;
    scan.context = &timer;
    scan.visit = visit;
    scan.collect = collect;
    pgn_scan_run(filter, &scan);
    bottom_k_write(&timer.lottery, filter);
    bottom_k_free(&timer.lottery);

    emit_open(&filter->facts, "timed", '{');
    emit_long(&filter->facts, "games", timer.games);
    emit_long(&filter->facts, "moves", timer.moves);
    emit_long(&filter->facts, "premoves", timer.premoves);
    emit_close(&filter->facts, '}');
    filter->skipped += give_exclusions(&timer, "games", "excluded_games", NO_CLOCKS, FIRST_MOVE);
    give_exclusions(&timer, "moves", "excluded_moves", FIRST_MOVE, INCLUDED);
    if (timer.excluded[NO_CONTROL] && !plan->assumed_control)
        note("where a TimeControl tag is not of the form 600+5, --assume-time-control can stand in for it");
}
