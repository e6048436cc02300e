#include "game/game_loop.h"

#include <math.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/progress.h"
#include "chess/notation.h"
#include "player/reply_record.h"

enum { LEAST_CLOCK_MS = 10, MAX_API_FAILURES = 3, NAP_MICROSECONDS = 2000 };

bool player_is_dropped(const struct player *player)
{
    return player->api_failures >= MAX_API_FAILURES;
}

bool explain_drop(const struct player *player, struct error *err)
{
    return fail(err, "%s got no more games: %s", player->name, player->last_api_failure.message);
}

static struct player *mover(const struct live_game *bout)
{
    return bout->players[bout->game.board.turn];
}

static void mover_loses(struct live_game *bout, const char *termination)
{
    bout->result = bout->game.board.turn == WHITE ? "0-1" : "1-0";
    bout->termination = termination;
}

static void begin_turn(struct live_game *bout, int max_plies)
{
    enum ending ending = game_ending(&bout->game);
    if (ending == CHECKMATE) {
        mover_loses(bout, ending_name(ending));
    } else if (ending || bout->game.length >= max_plies) {
        bout->result = "1/2-1/2";
        bout->termination = ending ? ending_name(ending) : "max_plies";
    }
    bout->request.board = bout->game.board;
    bout->request.rejections = 0;
    bout->request.clock_ms = bout->clock_ms[bout->game.board.turn];
    bout->request.previous_reply = bout->last_reply[bout->game.board.turn].data;
}

static void begin(struct live_game *bout, int max_plies)
{
    opening_play(bout->opening, &bout->game);
    bout->result = bout->termination = NULL;
    bout->seconds = -clock_seconds();
    bout->request.game = &bout->game;
    bout->request.game_key = bout->key;
    bout->request.opening_plies = bout->game.length;
    for (enum color color = WHITE; color <= BLACK; color++) {
        bout->clock_ms[color] = bout->players[color]->clock_ms;
        bout->cost[color] = bout->players[color]->has_reply ? 0 : NAN;
        bout->strikes[color] = 0;
        bout->expansions[color] = 0;
        str_clear(&bout->notes[color]);
        str_clear(&bout->last_reply[color]);
    }
    begin_turn(bout, max_plies);
}

/* A clock sets an engine's pace, but no flag falls: a busy machine would decide the game. */
static void press_clock(struct live_game *bout)
{
    long *left = &bout->clock_ms[bout->game.board.turn];
    if (*left)
        *left =
            MAX(*left - lround(bout->request.reply.latency_ms), LEAST_CLOCK_MS) + mover(bout)->increment_ms;
}

static void abort_game(struct live_game *bout)
{
    struct player *player = mover(bout);
    const struct reply *reply = &bout->request.reply;
    bout->result = "*";
    bout->termination = reply->api_failure.termination;
    if (!player_is_dropped(player))
        player->last_api_failure = reply->error;
    player->api_failures = reply->api_failure.lasting ? MAX_API_FAILURES : player->api_failures + 1;
    note("%s: %s; a game ends with no result", player->name, reply->error.message);
}

static void refuse(struct live_game *bout, struct rejected_move refusal)
{
    const struct player *player = mover(bout);
    int in_turn = ++bout->request.rejections, in_game = ++bout->strikes[bout->game.board.turn];
    bout->request.last_rejected = refusal;
    if (player->strikes ? in_game == player->strikes : in_turn == player->attempts)
        mover_loses(bout, "illegal_move");
}

static void play(struct live_game *bout, struct move move, int max_plies)
{
    const struct reply *reply = &bout->request.reply;
    struct str *kept = &bout->last_reply[bout->game.board.turn];
    str_clear(kept);
    str_puts(kept, reply->text.data + reply_tail(reply));
    press_clock(bout);
    game_play(&bout->game, move);
    begin_turn(bout, max_plies);
}

static bool take_answer(const struct game_loop *loop, struct live_game *bout, struct error *err)
{
    struct request *request = &bout->request;
    struct reply *reply = &request->reply;
    const struct player *player = mover(bout);
    if (reply->status == REPLY_RESIGNED) {
        mover_loses(bout, "resignation");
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
    loop->answered(loop->context, bout, request);
    if (reply->status == REPLY_OK || reply->api_cost.charged)
        bout->cost[request->board.turn] += reply->api_cost.cost;
    bout->expansions[request->board.turn] += reply->expansions;
    if (reply->api_failure.termination)
        abort_game(bout);
    else if (error)
        refuse(bout, (struct rejected_move){error, move});
    else
        play(bout, move, loop->max_plies);
    return true;
}

static bool hand_in(const struct game_loop *loop, struct live_game *bout, struct error *err)
{
    for (enum color color = WHITE; color <= BLACK && *bout->result != '*'; color++)
        if (!player_is_dropped(bout->players[color]))
            bout->players[color]->api_failures = 0;
    return loop->finished(loop->context, bout, err);
}

/* Hands in the games that have ended, and seats new ones. Returns the number that go on. */
static int seat(const struct game_loop *loop, struct live_game *bouts, struct error *err)
{
    int live = 0;
    for (struct live_game *bout = bouts; bout < bouts + loop->boards; live += bout++->live)
        while (!bout->live || bout->result) {
            bout->seconds += clock_seconds();
            if (bout->live && !hand_in(loop, bout, err))
                return 0;
            if (!(bout->live = loop->arrange(loop->context, bout)))
                break;
            begin(bout, loop->max_plies);
        }
    return live;
}

static int by_number(const void *left, const void *right)
{
    const struct live_game *a = *(struct live_game *const *)left, *b = *(struct live_game *const *)right;
    return (a->number > b->number) - (a->number < b->number);
}

/* The oldest games go first, so that none waits for ever and they end roughly in order. */
static void ask(const struct game_loop *loop, struct live_game **order)
{
    qsort(order, loop->boards, sizeof *order, by_number);
    for (int i = 0; i < loop->boards; i++) {
        struct live_game *bout = order[i];
        if (!bout->live || bout->asked)
            continue;
        int before = 0;
        for (int j = 0; j < i; j++)
            before += order[j]->asked && mover(order[j]) == mover(bout);
        if ((bout->asked = before < loop->batch_size))
            player_submit(mover(bout), &bout->request);
    }
}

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

/* Those that compute only when they are collected from go first, while the others' threads are at work. A
 * failure ends the round at once, since a hung engine would make every game wait for its own deadlines. */
static bool collect(const struct game_loop *loop, struct live_game **order, struct error *err)
{
    for (int threaded = false; threaded <= true; threaded++)
        for (int i = 0; i < loop->boards; i++)
            if (order[i]->asked && mover(order[i])->threaded == threaded &&
                !collect_from(mover(order[i]), err))
                return false;
    return true;
}

static void play_round(const struct game_loop *loop, struct live_game **order, struct error *err)
{
    ask(loop, order);
    collect(loop, order, err);
    bool idle = true;
    for (int i = 0; i < loop->boards && !err->failed; i++)
        if (order[i]->replied) {
            idle = order[i]->asked = order[i]->replied = false;
            take_answer(loop, order[i], err);
        }
    if (idle)
        usleep(NAP_MICROSECONDS);
}

static void clear_board(struct live_game *bout)
{
    if (bout->asked)
        player_cancel(mover(bout), &bout->request);
    game_free(&bout->game);
    request_free(&bout->request);
    for (enum color color = WHITE; color <= BLACK; color++) {
        str_free(&bout->notes[color]);
        str_free(&bout->last_reply[color]);
    }
}

bool game_loop_run(const struct game_loop *loop, struct error *err)
{
    struct live_game *bouts = xcalloc(loop->boards, sizeof *bouts),
                     **order = xcalloc(loop->boards, sizeof *order);
    for (int i = 0; i < loop->boards; i++)
        order[i] = &bouts[i];
    while (!err->failed && seat(loop, bouts, err))
        play_round(loop, order, err);
    for (int i = 0; i < loop->boards; i++)
        clear_board(&bouts[i]);
    free(order);
    free(bouts);
    return !err->failed;
}
