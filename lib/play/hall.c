#include "play/hall.h"

#include <math.h>

#include "base/memory.h"
#include "base/progress.h"
#include "chess/notation.h"

enum { LEAST_CLOCK_MS = 10 };

static struct player *mover(const struct bout *bout)
{
    return bout->players[bout->game.board.turn];
}

static void mover_loses(struct bout *bout, const char *termination)
{
    bout->result = bout->game.board.turn == WHITE ? "0-1" : "1-0";
    bout->termination = termination;
}

static void begin_turn(struct bout *bout, int max_plies)
{
    enum ending ending = game_ending(&bout->game);
    if (ending == CHECKMATE) {
        mover_loses(bout, ending_name(ending));
    } else if (ending || bout->game.length >= max_plies) {
        bout->result = "1/2-1/2";
        bout->termination = ending ? ending_name(ending) : "max_plies";
    }
    bout->request.board = bout->game.board;
    bout->request.refusals = 0;
    bout->request.clock_ms = bout->clock_ms[bout->game.board.turn];
}

static void begin(struct bout *bout, int max_plies)
{
    opening_play(bout->opening, &bout->game);
    bout->result = bout->termination = NULL;
    bout->seconds = -clock_seconds();
    str_clear(&bout->notes);
    bout->request.game = &bout->game;
    bout->request.game_key = bout->key;
    bout->request.opening_plies = bout->game.length;
    for (enum color color = WHITE; color <= BLACK; color++)
        bout->clock_ms[color] = bout->players[color]->clock_ms;
    begin_turn(bout, max_plies);
}

/* A clock sets an engine's pace, but no flag falls: a busy machine would decide the game. */
static void press_clock(struct bout *bout)
{
    long *left = &bout->clock_ms[bout->game.board.turn];
    if (*left)
        *left =
            MAX(*left - lround(bout->request.reply.latency_ms), LEAST_CLOCK_MS) + mover(bout)->increment_ms;
}

static bool take_answer(const struct hall *hall, struct bout *bout, struct error *err)
{
    struct request *request = &bout->request;
    const struct reply *reply = &request->reply;
    const struct player *player = mover(bout);
    if (reply->status == REPLY_RESIGNED) {
        mover_loses(bout, "resignation");
        return true;
    }
    struct move move = {0};
    enum move_error error = extract_move(&request->board, reply->text.data, reply->text.length, &move);
    if (error && !player->attempts)
        return fail(err, "%s answered '%s', which is no legal move in %s", player->name, reply->text.data,
                    fen_of(&request->board).text);

    hall->answered(hall->context, bout, request);
    if (error) {
        request->last_refusal = (struct refusal){error, move};
        if (++request->refusals == player->attempts)
            mover_loses(bout, "illegal_move");
    } else {
        press_clock(bout);
        game_play(&bout->game, move);
        begin_turn(bout, hall->max_plies);
    }
    return true;
}

/* Hands in the games that have ended, and seats new ones. Returns the number that go on. */
static int seat(const struct hall *hall, struct bout *bouts, struct error *err)
{
    int live = 0;
    for (struct bout *bout = bouts; bout < bouts + hall->boards; live += bout++->live)
        while (!bout->live || bout->result) {
            bout->seconds += clock_seconds();
            if (bout->live && !hall->finished(hall->context, bout, err))
                return 0;
            if (!(bout->live = hall->arrange(hall->context, bout)))
                break;
            begin(bout, hall->max_plies);
        }
    return live;
}

static int by_number(const void *left, const void *right)
{
    const struct bout *a = *(struct bout *const *)left, *b = *(struct bout *const *)right;
    return (a->number > b->number) - (a->number < b->number);
}

/* The oldest games go first, so that none waits for ever and they end roughly in order. */
static void ask(const struct hall *hall, struct bout **order)
{
    qsort(order, hall->boards, sizeof *order, by_number);
    for (int i = 0; i < hall->boards; i++) {
        struct bout *bout = order[i];
        int before = 0;
        for (int j = 0; bout->live && j < i; j++)
            before += order[j]->asked && mover(order[j]) == mover(bout);
        if ((bout->asked = bout->live && before < hall->batch_size))
            player_submit(mover(bout), &bout->request);
    }
}

/* Those that compute only when they are collected from go first, while the others' threads are at work. A
 * failure ends the round at once, since a hung engine would make every game wait for its own deadlines. */
static bool collect(const struct hall *hall, struct bout **order, struct error *err)
{
    for (int threaded = false; threaded <= true; threaded++)
        for (int i = 0; i < hall->boards; i++) {
            struct player *player = order[i]->asked ? mover(order[i]) : NULL;
            for (struct request *r; player && player->threaded == threaded && (r = player_collect(player));)
                if (r->reply.status == REPLY_FAILED || r->reply.status == REPLY_REFUSED)
                    return fail(err, "%s: %s", player->name, r->reply.error.message);
        }
    return true;
}

static void play_round(const struct hall *hall, struct bout **order, struct error *err)
{
    ask(hall, order);
    bool whole = collect(hall, order, err);
    for (int i = 0; i < hall->boards; i++)
        if (order[i]->asked && !whole)
            player_cancel(mover(order[i]), &order[i]->request);
        else if (order[i]->asked && !err->failed)
            take_answer(hall, order[i], err);
}

bool hall_run(const struct hall *hall, struct error *err)
{
    struct bout *bouts = xcalloc(hall->boards, sizeof *bouts), **order = xcalloc(hall->boards, sizeof *order);
    for (int i = 0; i < hall->boards; i++)
        order[i] = &bouts[i];
    while (!err->failed && seat(hall, bouts, err))
        play_round(hall, order, err);
    for (int i = 0; i < hall->boards; i++) {
        game_free(&bouts[i].game);
        str_free(&bouts[i].notes);
        request_free(&bouts[i].request);
    }
    free(order);
    free(bouts);
    return !err->failed;
}
