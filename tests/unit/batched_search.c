/* Tests the batched search with a stand-in network, against the exhaustive mate solver. */
#include "tree/batched_search.h"

#include "base/memory.h"
#include "check.h"
#include "chess/notation.h"
#include "puzzle/mate.h"

/* Priors and values that are only noise, and depend on the position alone. */
static void evaluate_by_hash(struct evaluation *e)
{
    struct rng rng = {board_key(&e->board)};
    e->wdl = (struct wdl){(float)rng_uniform(&rng) / 8, (float)rng_uniform(&rng) / 8};
    for (int i = 0; i < e->legal.count; i++)
        e->logprobs[i] = (float)-rng_uniform(&rng);
}

static struct search_report search_by_hash(struct batched_search *search, const struct board *board,
                                           long nodes)
{
    batched_search_begin(search, board, NULL, NULL, nodes);
    do {
        batched_search_select(search);
        for (int i = 0; i < search->wanted_count; i++)
            evaluate_by_hash(search->wanted[i]);
        batched_search_back_up(search);
    } while (!batched_search_is_finished(search));
    return batched_search_report(search);
}

/* Plays a few random moves from an ending in which mates are near. */
static struct board random_ending(struct rng *rng)
{
    struct board board;
    struct error err = {0};
    struct move_list legal;
    REQUIRE(fen_read("6k1/5p2/7K/8/8/8/8/1R2Q3 w - - 0 1", &board, &err), err);
    for (uint64_t plies = 1 + rng_below(rng, 8); plies; plies--) {
        struct board next = board;
        legal_moves(&board, &legal);
        make_move(&next, legal.moves[rng_below(rng, legal.count)]);
        board = board_ending(&next) ? board : next;
    }
    return board;
}

static void a_proven_mate_is_a_real_one_and_its_line_ends_in_mate(void)
{
    struct batched_search search = {0};
    struct rng rng = {1};
    int proofs[2] = {0};
    for (int trial = 0; trial < 80; trial++) {
        struct board board = random_ending(&rng), end = board;
        struct search_report found = search_by_hash(&search, &board, 1500);
        int moves = MATE_CP - abs(found.score_cp);
        bool wins = found.score_cp > 0;
        CHECK(mates_in(&board, 1) == NO_MATE || (wins && moves == 1));
        if (moves > PROVEN_MOVES)
            continue;
        proofs[wins] += moves > 1;
        CHECK_THAT((wins ? mates_in : mated_in)(&board, moves) != NO_MATE, "%s", fen_of(&board).text);
        for (int ply = 0; ply < found.pv_length && CHECK(is_legal(&end, found.pv[ply])); ply++)
            make_move(&end, found.pv[ply]);
        CHECK(found.pv_length == 2 * moves - wins && board_ending(&end) == CHECKMATE);
    }
    CHECK_THAT(proofs[false] > 2 && proofs[true] > 2, "%d losses and %d wins", proofs[false], proofs[true]);
    batched_search_free(&search);
}

static void every_simulation_is_counted_once_and_none_stays_pending(void)
{
    struct batched_search search = {0};
    const struct board start = start_board();
    static const long limits[] = {1, 2, 9, 100, 3001};
    for (int i = 0; i < LENGTH(limits); i++) {
        search_by_hash(&search, &start, limits[i]);
        long visits = 0, pending = 0;
        for (int node = 1; node < search.tree.node_count; node++) {
            visits += search.tree.nodes[node].parent ? 0 : search.snapshot.edges[node].visits;
            pending += search.snapshot.edges[node].pending != 0;
        }
        CHECK(search.nodes == limits[i] && visits == limits[i] - 1 && !pending);
    }
    batched_search_free(&search);
}

int main(void)
{
    RUN(a_proven_mate_is_a_real_one_and_its_line_ends_in_mate);
    RUN(every_simulation_is_counted_once_and_none_stays_pending);
    return tests_status();
}
