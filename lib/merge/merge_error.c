#include "merge/merge_error.h"

#include <math.h>

#include "base/memory.h"
#include "chess/position.h"

enum { BATCH = 4 };

/* The default positions, from `pgn-sample --count 9 data/demo.pgn`. */
static const char *const default_fens[] = {
    "r1bqk1nr/pppp1ppp/2n5/4p3/2B1P3/2P2N2/PPP2PPP/R1BQK2R b KQkq - 0 5",
    "r1bqkb1r/ppp1p1pp/2n1n3/4p3/8/2P1QN2/PP1P2PP/RNB1KB1R w KQkq - 0 10",
    "r7/3p1pp1/PR1P1nk1/R7/1B1r4/P7/5P2/5K2 b - - 2 43",
    "6k1/1p4pp/b3p3/p2p4/Pb1P4/5P2/1PK2n1P/2R4R b - - 1 30",
    "r1bqkb1r/1pp2ppp/2np1n2/p3p3/2PP4/P1N2N1P/1P2PPP1/R1BQKB1R w KQkq - 2 7",
    "rnb3k1/pp2p3/1qppPrpb/3P1pNP/7P/2NQ4/PPP2P2/2KR1BR1 b - - 5 16",
    "r4r2/R4nkp/p1p2pp1/P7/2B3P1/1P2B2P/5P2/6K1 w - - 8 29",
    "3r2k1/p4ppp/1p2bq2/1P6/8/N1Q2P2/P2K1PPP/5B1R w - - 7 24",
    "r1b1k2r/p2p1ppp/1pn3q1/2pp4/2P4b/1P2P1N1/P3BPPP/R1BQ1RK1 w kq - 0 13",
};

static struct board *next_board(struct merge_error *r)
{
    RESERVE(r->boards, r->board_capacity, r->positions + 1);
    return &r->boards[r->positions++];
}

bool merge_error_read(struct merge_error *r, struct filter *filter, bool has_file, struct error *err)
{
    for (int i = 0; !has_file && i < LENGTH(default_fens); i++, filter->read++)
        if (!fen_read(default_fens[i], next_board(r), err))
            return false;
    for (struct record *record; has_file && (record = filter_next(filter));) {
        struct position position;
        if (position_read(record, &position))
            *next_board(r) = position.board;
        else
            filter_reject(filter, record);
    }
    return r->positions || fail(err, "--positions holds no position");
}

static void store_scores(struct merge_error *r, const struct reply *reply)
{
    RESERVE(r->logprobs, r->logprob_capacity, r->moves + reply->score_count);
    for (int i = 0; i < reply->score_count; i++)
        r->logprobs[r->moves++] = reply->scores[i].logprob;
}

static void compare_scores(struct merge_error *r, const struct reply *reply)
{
    const double *before = r->logprobs + r->moves;
    int best_before = 0, best = 0;
    for (int i = 0; i < reply->score_count; i++) {
        double difference = fabs(reply->scores[i].logprob - before[i]);
        r->sum += difference;
        r->largest = MAX(r->largest, difference);
        best_before = before[i] > before[best_before] ? i : best_before;
        best = reply->scores[i].logprob > reply->scores[best].logprob ? i : best;
    }
    r->changed += best != best_before;
    r->moves += reply->score_count;
}

/* Scores every legal move of every position, and passes the replies to `on_reply` in order. */
static bool score_positions(struct merge_error *r, struct model_settings settings,
                            void (*on_reply)(struct merge_error *, const struct reply *), struct error *err)
{
    settings.selection = SELECTION_LEGAL_RERANK;
    settings.scores = true;
    settings.precision = F32;
    struct player *player = model_player_open(&settings, err);
    if (!player)
        return false;
    struct request *requests = xcalloc(BATCH, sizeof *requests);
    r->moves = 0;
    for (long first = 0; first < r->positions && !err->failed; first += BATCH) {
        note_status("position %ld of %ld", first + 1, r->positions);
        int count = (int)MIN(BATCH, r->positions - first);
        for (int i = 0; i < count; i++) {
            requests[i].board = r->boards[first + i];
            player_submit(player, &requests[i]);
        }
        while (player_collect(player))
            continue;
        for (int i = 0; i < count && !err->failed; i++)
            if (requests[i].reply.status == REPLY_OK)
                on_reply(r, &requests[i].reply);
            else
                error_set(err, "scoring %s: %s", fen_of(&requests[i].board).text,
                          requests[i].reply.error.message);
    }
    player_close(player);
    for (int i = 0; i < BATCH; i++)
        request_free(&requests[i]);
    free(requests);
    return !err->failed;
}

bool merge_error_score(struct merge_error *rounding, struct model_settings adapted, struct error *err)
{
    return score_positions(rounding, adapted, store_scores, err);
}

bool merge_error_compare(struct merge_error *r, struct model_settings merged, struct error *err)
{
    if (!score_positions(r, merged, compare_scores, err))
        return false;
    note(
        "merging moved a move's log-probability by %.2g on average and %.2g at most, and changed the likeliest "
        "move in %ld of %ld positions",
        r->sum / (double)r->moves, r->largest, r->changed, r->positions);
    return true;
}

void merge_error_emit(const struct merge_error *r, struct str *out)
{
    if (!r->moves) {
        emit_null(out, "rounding");
        return;
    }
    emit_open(out, "rounding", '{');
    emit_long(out, "positions", r->positions);
    emit_long(out, "moves", r->moves);
    emit_double(out, "mean_logprob_difference", r->sum / (double)r->moves);
    emit_double(out, "max_logprob_difference", r->largest);
    emit_long(out, "best_moves_changed", r->changed);
    emit_close(out, '}');
}

void merge_error_free(struct merge_error *rounding)
{
    free(rounding->boards);
    free(rounding->logprobs);
}
