#include "players/simple.h"

#include <limits.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/progress.h"
#include "chess/notation.h"
#include "player/queue.h"

typedef int move_value(const struct board *board, struct move move);

struct simple_player {
    struct batch_player batch;
    move_value *value;
    uint64_t seed;
};

static int equal_value(const struct board *board, struct move move)
{
    (void)board, (void)move;
    return 0;
}

static int material_value(const struct board *board, struct move move)
{
    struct board after = *board;
    make_move(&after, move);
    if (board_ending(&after) == CHECKMATE)
        return INT_MAX;
    return material(&after, board->turn) - material(&after, after.turn);
}

/* Picks uniformly among the moves of highest value, leaving out request->rejected unless it is the only
 * move. */
static struct move choose(const struct simple_player *self, const struct request *request)
{
    const struct board *board = &request->board;
    struct move_list legal, best = {0};
    legal_moves(board, &legal);
    for (int i = 0, highest = INT_MIN; i < legal.count; i++) {
        if (legal.count > 1 && same_move(legal.moves[i], request->rejected))
            continue;
        int value = self->value(board, legal.moves[i]);
        if (value > highest)
            highest = value, best.count = 0;
        if (value == highest)
            best.moves[best.count++] = legal.moves[i];
    }
    struct rng rng = {hash_string(self->seed, fen_of(board).text)};
    if (request->attempt)
        rng.state = hash_mix(rng.state, request->attempt);
    return best.moves[rng_below(&rng, best.count)];
}

static void answer(struct batch_player *self, struct request **requests, int count)
{
    for (int i = 0; i < count; i++) {
        double began = clock_seconds();
        struct reply *reply = &requests[i]->reply;
        str_puts(&reply->text, uci_of(choose((struct simple_player *)self, requests[i])).text);
        reply->latency_ms = 1000 * (clock_seconds() - began);
    }
}

static void close_player(struct player *player)
{
    free(player);
}

/* `name` is hashed into both the id and the seed, so renaming a player would change its moves. */
static struct player *open_player(const char *name, move_value *value, long seed)
{
    static const struct player_ops ops = {batch_submit, batch_collect, batch_cancel, NULL, close_player};
    char *description = xformat("%s seed=%ld", name, seed);
    struct simple_player *self = xcalloc(1, sizeof *self);
    self->batch.player = (struct player){&ops, xstrdup(name), .id = fingerprint_of(description)};
    self->batch.answer = answer;
    self->value = value;
    self->seed = hash_string(seed, name);
    free(description);
    return &self->batch.player;
}

struct player *random_player_open(long seed)
{
    return open_player("random", equal_value, seed);
}

struct player *material_player_open(long seed)
{
    return open_player("material", material_value, seed);
}
