#include "play/timed_player.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/progress.h"
#include "chess/notation.h"

struct timed_player {
    struct player *player;
    long seed;
    struct move_listener listener;
    pthread_t threads[2];

    pthread_mutex_t lock; /* guards the fields below */
    pthread_cond_t changed;
    struct game game;
    struct move_request turn;
    /* Requests are numbered from 1. These are the numbers of the last request that was begun, the last that
     * the player decided, and the last that was answered. */
    long begun, decided, answered;
    long running;                   /* the request that the player is working on */
    double began, deadline, target; /* by clock_seconds */
    double told_at;                 /* when the listener last heard of the search's progress */
    struct move_result result;      /* for the open request: a random move, until the player decides */
    bool busy, ending;
};

/* Only a player that searches is told about `searchmoves`. If its move is not allowed, the allowed move with
 * its best score is used. Fails if the player gave no scores. */
static bool restrict_to_allowed(const struct move_request *turn, const struct reply *reply, struct move *move,
                                struct error *err)
{
    if (move_list_contains(&turn->allowed, *move))
        return true;
    const struct move_score *best = NULL;
    for (const struct move_score *s = reply->scores; s < reply->scores + reply->score_count; s++)
        if (move_list_contains(&turn->allowed, s->move) && (!best || s->logprob > best->logprob))
            best = s;
    if (!best)
        return fail(err, "the player chose %s, which is not among the searchmoves", uci_of(*move).text);
    *move = best->move;
    return true;
}

static bool ask_until_legal(struct player *player, struct request *request, struct move *move,
                            struct error *err)
{
    const struct reply *reply = &request->reply;
    do {
        player_submit(player, request);
        player_collect(player);
        if (reply->status != REPLY_OK)
            return fail(err, "%s", reply->error.message);
        enum move_error error = request_move(request, move);
        if (!error)
            return true;
        request->last_rejected = (struct rejected_move){error, *move};
    } while (++request->rejections < player->attempts);
    return fail(err, "the player answered '%.80s', which is no legal move", reply->text.data);
}

/* The mover's score after a move, without a search: mate, a draw, or else the material balance. */
static int static_eval(struct board board, struct move move)
{
    enum color mover = board.turn;
    if (is_null_move(move))
        return board_ending(&board) == CHECKMATE ? -MATE_CP : 0;
    make_move(&board, move);
    enum ending ending = board_ending(&board);
    if (ending != NOT_ENDED)
        return ending == CHECKMATE ? MATE_CP - 1 : 0;
    return material(&board, mover) - material(&board, !mover);
}

/* Is more search worth its time? If the clock keeps what is saved, the search ends once the best move's lead
 * cannot be caught at the present speed. */
static bool has_time(const struct timed_player *t, const struct search_report *report, double now)
{
    double visits_left = (double)report->nodes * (t->target - now) / (now - t->began);
    return t->turn.held ||
           (now < t->target && (!t->turn.time.can_save || lead_can_be_caught(report->lead, visits_left)));
}

/* Keeps the search's best move as the answer. The listener hears whenever the nodes have doubled, and at
 * least once a second. */
static bool on_report(void *argument, const struct search_report *report)
{
    struct timed_player *t = argument;
    pthread_mutex_lock(&t->lock);
    double now = clock_seconds();
    bool wanted = t->running == t->begun && t->answered != t->begun;
    if (wanted) {
        long before = t->result.search.nodes;
        t->result = (struct move_result){*report->pv, .eval_cp = report->score_cp, *report, now - t->began};
        if ((before ^ report->nodes) > before || now - t->told_at > 1) {
            t->listener.progress(t->listener.context, &t->result);
            t->told_at = now;
        }
        if (!before)
            pthread_cond_broadcast(&t->changed);
        wanted = has_time(t, report, now);
    }
    pthread_mutex_unlock(&t->lock);
    return wanted;
}

static struct move_result choose_move(struct timed_player *t, const struct game *game,
                                      const struct move_request *turn)
{
    struct player *player = t->player;
    const struct search_control control = {turn->nodes, turn->threads, &turn->allowed, on_report, t};
    struct request request = {game->board, .game = game, .game_key = turn->game_key,
                              .sampling = {turn->temperature, .seed = t->seed}, &control};
    if (player->clock_ms && isfinite(turn->time.limit))
        request.clock_ms = MAX(1, lround(1000 * turn->time.limit));
    if (!turn->held) /* an MCTS player stops halfway to the limit, so that its answer is in time */
        request.deadline = clock_seconds() + turn->time.limit / 2;
    struct move_result result = {0};
    if (ask_until_legal(player, &request, &result.move, &result.fallback) &&
        restrict_to_allowed(turn, &request.reply, &result.move, &result.fallback))
        result.eval_cp =
            request.reply.evaluated ? request.reply.eval_cp : static_eval(game->board, result.move);
    request_free(&request);
    return result;
}

/* Runs the player on the newest request, without the lock. The result is dropped if a newer request has begun
 * meanwhile. */
static void *player_thread(void *argument)
{
    struct timed_player *t = argument;
    struct game game = {0};
    pthread_mutex_lock(&t->lock);
    while (!t->ending) {
        if (t->begun == t->answered || t->begun == t->decided) {
            pthread_cond_wait(&t->changed, &t->lock);
            continue;
        }
        long number = t->running = t->begun;
        struct move_request turn = t->turn;
        game_copy(&game, &t->game);
        t->busy = true;
        pthread_mutex_unlock(&t->lock);
        struct move_result result = choose_move(t, &game, &turn);
        pthread_mutex_lock(&t->lock);
        t->busy = false;
        if (number != t->begun)
            continue;
        if (result.fallback.failed)
            t->result.fallback = result.fallback;
        else
            t->result = (struct move_result){result.move, .eval_cp = result.eval_cp, t->result.search,
                                             t->result.seconds};
        t->decided = number;
        pthread_cond_broadcast(&t->changed);
    }
    pthread_mutex_unlock(&t->lock);
    game_free(&game);
    return NULL;
}

/* Sends the answer once the player has decided or the deadline has passed, unless the request is held. A
 * search has its first move within a millisecond or so, which is always worth the wait. */
static void *timer_thread(void *argument)
{
    struct timed_player *t = argument;
    pthread_mutex_lock(&t->lock);
    while (!t->ending) {
        bool starting = t->player->searches && t->begun != t->decided && !t->result.search.nodes;
        if (t->begun == t->answered || t->turn.held || starting) {
            pthread_cond_wait(&t->changed, &t->lock);
        } else if (t->begun != t->decided && clock_seconds() < t->deadline) {
            double until = fmin(t->deadline, clock_seconds() + 3600);
            struct timespec when = {(time_t)until, (long)(1e9 * fmod(until, 1))};
            pthread_cond_clockwait(&t->changed, &t->lock, CLOCK_MONOTONIC, &when);
        } else {
            t->listener.answer(t->listener.context, &t->result);
            t->answered = t->begun;
            pthread_cond_broadcast(&t->changed);
        }
    }
    pthread_mutex_unlock(&t->lock);
    return NULL;
}

struct timed_player *timed_player_start(struct player *player, long seed, struct move_listener listener)
{
    struct timed_player *t = xcalloc(1, sizeof *t);
    *t = (struct timed_player){player, seed, listener, .lock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < LENGTH(t->threads); i++) {
        int code = pthread_create(&t->threads[i], NULL, i ? player_thread : timer_thread, t);
        if (code)
            die("cannot start a thread: %s", strerror(code));
    }
    return t;
}

static void start_clock(struct timed_player *t)
{
    t->deadline = clock_seconds() + t->turn.time.limit;
    t->target = clock_seconds() + t->turn.time.target;
}

void timed_player_begin(struct timed_player *t, const struct game *game, const struct move_request *turn)
{
    timed_player_finish(t);
    pthread_mutex_lock(&t->lock);
    game_copy(&t->game, game);
    t->turn = *turn;
    t->began = t->told_at = clock_seconds();
    start_clock(t);
    t->result = (struct move_result){0};
    t->begun++;
    if (turn->allowed.count) {
        struct rng rng = {hash_string(t->seed, fen_of(&game->board).text)};
        t->result.move = turn->allowed.moves[rng_below(&rng, turn->allowed.count)];
        error_set(&t->result.fallback, "the player was still thinking");
    } else {
        t->decided = t->begun;
    }
    t->result.eval_cp = static_eval(game->board, t->result.move);
    pthread_cond_broadcast(&t->changed);
    pthread_mutex_unlock(&t->lock);
}

static void release(struct timed_player *t, bool answer_now, bool wait)
{
    pthread_mutex_lock(&t->lock);
    if (t->turn.held)
        start_clock(t);
    if (answer_now || (t->turn.held && t->player->searches && isinf(t->deadline)))
        t->deadline = 0;
    t->turn.held = false;
    pthread_cond_broadcast(&t->changed);
    while (wait && t->answered != t->begun)
        pthread_cond_wait(&t->changed, &t->lock);
    pthread_mutex_unlock(&t->lock);
}

void timed_player_release(struct timed_player *t)
{
    release(t, false, false);
}

void timed_player_finish(struct timed_player *t)
{
    release(t, false, true);
}

void timed_player_stop(struct timed_player *t)
{
    release(t, true, true);
}

bool timed_player_end(struct timed_player *t)
{
    timed_player_stop(t);
    pthread_mutex_lock(&t->lock);
    bool busy = t->busy;
    t->ending = true;
    pthread_cond_broadcast(&t->changed);
    pthread_mutex_unlock(&t->lock);
    if (busy)
        return false;
    for (int i = 0; i < LENGTH(t->threads); i++)
        pthread_join(t->threads[i], NULL);
    game_free(&t->game);
    free(t);
    return true;
}
