#include "game/game_loop.h"

#include <math.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/progress.h"
#include "chess/notation.h"
#include "player/reply_record.h"

enum { MIN_CLOCK_MS = 10, MAX_API_FAILURES = 3, POLL_MICROSECONDS = 2000 };

bool player_is_dropped(const struct player *player)
{
    return player->api_failures >= MAX_API_FAILURES;
}

bool fail_with_drop_reason(const struct player *player, struct error *err)
{
    return fail(err, "%s got no more games: %s", player->name, player->last_api_failure.message);
}

static struct player *mover(const struct live_game *live)
{
    return live->players[live->game.board.turn];
}

static void mover_loses(struct live_game *live, const char *termination)
{
    live->result = live->game.board.turn == WHITE ? "0-1" : "1-0";
    live->termination = termination;
}

/* Ends the game if the rules or the ply limit say so, and prepares the request for the side to move. */
static void begin_turn(struct live_game *live, int max_plies)
{
    enum ending ending = game_ending(&live->game);
    if (ending == CHECKMATE) {
        mover_loses(live, ending_name(ending));
    } else if (ending || live->game.length >= max_plies) {
        live->result = "1/2-1/2";
        live->termination = ending ? ending_name(ending) : "max_plies";
    }
    live->request.board = live->game.board;
    live->request.rejections = 0;
    live->request.clock_ms = live->clock_ms[live->game.board.turn];
    live->request.previous_reply = live->last_reply[live->game.board.turn].data;
}

static void begin_game(struct live_game *live, int max_plies)
{
    opening_play(live->opening, &live->game);
    live->result = live->termination = NULL;
    live->seconds = -clock_seconds();
    live->request.game = &live->game;
    live->request.game_key = live->key;
    live->request.opening_plies = live->game.length;
    for (enum color color = WHITE; color <= BLACK; color++) {
        live->clock_ms[color] = live->players[color]->clock_ms;
        live->cost[color] = live->players[color]->has_reply ? 0 : NAN;
        live->strikes[color] = 0;
        live->expansions[color] = 0;
        str_clear(&live->attempts[color]);
        str_clear(&live->last_reply[color]);
    }
    begin_turn(live, max_plies);
}

/* A clock only sets an engine's pace. No player loses on time, because then the machine's load could decide a
 * game. */
static void press_clock(struct live_game *live)
{
    long *left = &live->clock_ms[live->game.board.turn];
    if (*left)
        *left = MAX(*left - lround(live->request.reply.latency_ms), MIN_CLOCK_MS) + mover(live)->increment_ms;
}

/* Ends the game with no result, and counts the failure towards dropping the player. */
static void abort_game(struct live_game *live)
{
    struct player *player = mover(live);
    const struct reply *reply = &live->request.reply;
    live->result = "*";
    live->termination = reply->api_failure.termination;
    if (!player_is_dropped(player))
        player->last_api_failure = reply->error;
    player->api_failures = reply->api_failure.permanent ? MAX_API_FAILURES : player->api_failures + 1;
    note("%s: %s; a game ends with no result", player->name, reply->error.message);
}

/* Counts an illegal answer. Unless that forfeits the game, the next round asks the same position again. */
static void reject_move(struct live_game *live, struct rejected_move rejected)
{
    const struct player *player = mover(live);
    int in_turn = ++live->request.rejections, in_game = ++live->strikes[live->game.board.turn];
    live->request.last_rejected = rejected;
    if (player->strikes ? in_game == player->strikes : in_turn == player->attempts)
        mover_loses(live, "illegal_move");
}

static void play_move(struct live_game *live, struct move move, int max_plies)
{
    const struct reply *reply = &live->request.reply;
    struct str *last_reply = &live->last_reply[live->game.board.turn];
    str_clear(last_reply);
    str_puts(last_reply, reply->text.data + reply_tail(reply));
    press_clock(live);
    game_play(&live->game, move);
    begin_turn(live, max_plies);
}

static bool apply_reply(const struct game_loop *loop, struct live_game *live, struct error *err)
{
    struct request *request = &live->request;
    struct reply *reply = &request->reply;
    const struct player *player = mover(live);
    if (reply->status == REPLY_RESIGNED) {
        mover_loses(live, "resignation");
        return true;
    }
    struct move move = {0};
    enum move_error error = request_move(request, &move);
    if (error && !player->attempts)
        return fail(err, "%s answered '%s', which is no legal move in %s", player->name, reply->text.data,
                    fen_of(&request->board).text);

    if (is_cut_off(error)) {
        reply->api_failure.termination = move_error_name(error);
        error_set(&reply->error, error == MOVE_TRUNCATED ? "its answer was cut off at its limit on tokens"
                                                         : "its answer was stopped by a content filter");
    }
    loop->on_reply(loop->context, live, request);
    if (reply->status == REPLY_OK || reply->api_cost.charged)
        live->cost[request->board.turn] += reply->api_cost.cost;
    live->expansions[request->board.turn] += reply->expansions;
    if (reply->api_failure.termination)
        abort_game(live);
    else if (error)
        reject_move(live, (struct rejected_move){error, move});
    else
        play_move(live, move, loop->max_plies);
    return true;
}

/* A game with a result resets both players' counts of failures in a row. */
static bool end_game(const struct game_loop *loop, struct live_game *live, struct error *err)
{
    for (enum color color = WHITE; color <= BLACK && *live->result != '*'; color++)
        if (!player_is_dropped(live->players[color]))
            live->players[color]->api_failures = 0;
    return loop->on_game_end(loop->context, live, err);
}

/* Reports the games that have ended, and starts new games in their slots. Returns the number in progress. */
static int refill_games(const struct game_loop *loop, struct live_game *games, struct error *err)
{
    int active = 0;
    for (struct live_game *live = games; live < games + loop->concurrency; active += live++->active)
        while (!live->active || live->result) {
            live->seconds += clock_seconds();
            if (live->active && !end_game(loop, live, err))
                return 0;
            if (!(live->active = loop->next_game(loop->context, live)))
                break;
            begin_game(live, loop->max_plies);
        }
    return active;
}

static int by_number(const void *left, const void *right)
{
    const struct live_game *a = *(struct live_game *const *)left, *b = *(struct live_game *const *)right;
    return (a->number > b->number) - (a->number < b->number);
}

/* Submits up to batch_size positions to each player. The oldest games go first, so that no game starves and
 * games end roughly in order. */
static void submit_round(const struct game_loop *loop, struct live_game **order)
{
    qsort(order, loop->concurrency, sizeof *order, by_number);
    for (int i = 0; i < loop->concurrency; i++) {
        struct live_game *live = order[i];
        if (!live->active || live->asked)
            continue;
        int outstanding = 0;
        for (int j = 0; j < i; j++)
            outstanding += order[j]->asked && mover(order[j]) == mover(live);
        if ((live->asked = outstanding < loop->batch_size))
            player_submit(mover(live), &live->request);
    }
}

/* Collects all of a player's replies, or from a hosted model only the replies that are ready. */
static bool collect_from(struct player *player, struct error *err)
{
    for (struct request *r;
         (!player->has_reply || player->has_reply(player)) && (r = player_collect(player));) {
        if ((r->reply.status == REPLY_FAILED && !r->reply.api_failure.termination) ||
            r->reply.status == REPLY_REFUSED)
            return fail(err, "%s: %s", player->name, r->reply.error.message);
        ((struct live_game *)((char *)r - offsetof(struct live_game, request)))->replied = true;
    }
    return true;
}

/* Players that compute inside collect go first, so that the threaded players work meanwhile. A failure ends
 * the round at once, or a hung engine would make every game wait for its own timeout. */
static bool collect_round(const struct game_loop *loop, struct live_game **order, struct error *err)
{
    for (int threaded = false; threaded <= true; threaded++)
        for (int i = 0; i < loop->concurrency; i++)
            if (order[i]->asked && mover(order[i])->threaded == threaded &&
                !collect_from(mover(order[i]), err))
                return false;
    return true;
}

/* A round with no replies is waiting for hosted models, so it sleeps briefly. */
static void play_round(const struct game_loop *loop, struct live_game **order, struct error *err)
{
    submit_round(loop, order);
    collect_round(loop, order, err);
    bool idle = true;
    for (int i = 0; i < loop->concurrency && !err->failed; i++)
        if (order[i]->replied) {
            idle = order[i]->asked = order[i]->replied = false;
            apply_reply(loop, order[i], err);
        }
    if (idle)
        usleep(POLL_MICROSECONDS);
}

static void free_live_game(struct live_game *live)
{
    if (live->asked)
        player_cancel(mover(live), &live->request);
    game_free(&live->game);
    request_free(&live->request);
    for (enum color color = WHITE; color <= BLACK; color++) {
        str_free(&live->attempts[color]);
        str_free(&live->last_reply[color]);
    }
}

bool game_loop_run(const struct game_loop *loop, struct error *err)
{
    struct live_game *games = xcalloc(loop->concurrency, sizeof *games),
                     **order = xcalloc(loop->concurrency, sizeof *order);
    for (int i = 0; i < loop->concurrency; i++)
        order[i] = &games[i];
    while (!err->failed && refill_games(loop, games, err))
        play_round(loop, order, err);
    for (int i = 0; i < loop->concurrency; i++)
        free_live_game(&games[i]);
    free(order);
    free(games);
    return !err->failed;
}
