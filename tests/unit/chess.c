/* Tests of move generation, game endings, FEN, UCI and SAN. */
#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "check.h"
#include "chess/game.h"
#include "chess/notation.h"
#include "stream/input.h"

#define KIWIPETE "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"

static struct error err;

static struct board board_of(const char *fen)
{
    struct board board;
    REQUIRE(fen_read(fen, &board, &err), err);
    return board;
}

static void for_each_line(const char *folder, const char *name, int count, void (*check)(char *line))
{
    char *path = xformat("%s/%s", folder, name);
    struct error problem = {0};
    struct input *in = input_open(path, &problem);
    REQUIRE(in, problem);
    struct str line = {0};
    while (input_line(in, &line, &problem))
        check(line.data);
    CHECK_THAT(input_line_number(in) == count, "%s has %ld lines", name, input_line_number(in));
    input_close(in);
    str_free(&line);
    free(path);
}

static long perft(const struct board *board, int depth)
{
    struct move_list list;
    legal_moves(board, &list);
    if (depth == 1)
        return list.count;
    long leaves = 0;
    for (int i = 0; i < list.count; i++) {
        struct board next = *board;
        make_move(&next, list.moves[i]);
        leaves += perft(&next, depth - 1);
    }
    return leaves;
}

static void check_perft(const char *fen, int depth, long leaves)
{
    struct board board = board_of(fen);
    long found = perft(&board, depth);
    CHECK_THAT(found == leaves, "%s: %ld leaves at depth %d, not %ld", fen, found, depth, leaves);
}

/* The counts are those of the Chess Programming Wiki's "Perft Results". */
static void published_perft_counts(void)
{
    check_perft(START_FEN, 5, 4865609);
    check_perft(KIWIPETE, 4, 4085603);
    check_perft("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 5, 674624);
    check_perft("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 4, 422333);
    check_perft("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 4, 2103487);
    check_perft("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1", 1, 218);
}

static void check_epd_line(char *line) /* FEN ;D1 20 ;D2 400 */
{
    const char *fen = strsep(&line, ";");
    CHECK(line);
    for (char *count; (count = strsep(&line, ";"));)
        check_perft(fen, count[1] - '0', strtol(count + 2, NULL, 10));
}

static void corpus_perft_counts(void)
{
    if (corpus_folder())
        for_each_line(corpus_folder(), "perft.epd", 109, check_epd_line);
}

static uint64_t *list_keys(const struct board *board, int depth, uint64_t *keys)
{
    if (depth == 0) {
        *keys = board_key(board);
        return keys + 1;
    }
    struct move_list list;
    legal_moves(board, &list);
    for (int i = 0; i < list.count; i++) {
        struct board next = *board;
        make_move(&next, list.moves[i]);
        keys = list_keys(&next, depth - 1, keys);
    }
    return keys;
}

static int by_bytes(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

static void there_is_one_key_for_each_position(void)
{
    static uint64_t keys[197281];
    struct board start = start_board();
    qsort(keys, list_keys(&start, 4, keys) - keys, sizeof *keys, by_bytes);
    int distinct = 1;
    for (int i = 1; i < LENGTH(keys); i++)
        distinct += keys[i] != keys[i - 1];
    CHECK(distinct == 72078); /* python-chess's count of distinct FENs after four plies */
}

static void check_against_reference(char *line)
{
    struct json_doc doc = {0};
    char fen[128];
    REQUIRE(json_parse(&doc, line, strlen(line), &err), err);
    struct json known = json_root(&doc), ending = json_get(known, "ending");
    REQUIRE(json_chars(json_get(known, "fen"), fen, sizeof fen), err);
    struct board board = board_of(fen);
    CHECK_TEXT(fen_of(&board).text, fen);
    CHECK_THAT(json_equals(json_get(known, "phase"), phase_name(board_phase(&board))), "%s: phase", fen);
    const char *name = ending_name(board_ending(&board));
    CHECK_THAT(name ? json_equals(ending, name) : !json_present(ending), "%s: ending", fen);

    struct move_list list;
    struct str moves = {0};
    legal_moves(&board, &list);
    str_clear(&moves);
    for (const struct move *move = list.moves; move < list.moves + list.count; move++)
        str_printf(&moves, "%s%s:%s", moves.length ? " " : "", uci_of(*move).text,
                   san_of(&board, *move).text);
    CHECK_THAT(json_equals(json_get(known, "moves"), moves.data), "%s: %s", fen, moves.data);
    str_free(&moves);
    json_free(&doc);
}

static void moves_phases_and_endings_are_those_of_python_chess(void)
{
    for_each_line("tests/fixtures/chess", "rules.jsonl", 127, check_against_reference);
}

static void check_round_trips(const struct board *board, const struct move_list *list)
{
    struct board again = board_of(fen_of(board).text);
    CHECK(board_key(&again) == board_key(board) && !memcmp(again.squares, board->squares, 64));
    for (const struct move *move = list->moves; move < list->moves + list->count; move++) {
        struct move_text san = san_of(board, *move), uci = uci_of(*move);
        struct move read[3];
        CHECK_THAT(san_read(board, san.text, strlen(san.text), &read[0], &err) &&
                       san_read(board, uci.text, strlen(uci.text), &read[1], &err) &&
                       uci_move_read(board, uci.text, &read[2], &err) && same_move(read[0], *move) &&
                       same_move(read[1], *move) && same_move(read[2], *move),
                   "%s: %s or %s", fen_of(board).text, san.text, uci.text);
    }
}

static int count_by_is_legal(const struct board *board)
{
    int count = 0;
    for (int from = 0; from < 64; from++)
        for (int to = 0; to < 64; to++)
            for (int promotion = NO_PIECE; promotion <= KING; promotion++)
                count += is_legal(board, (struct move){from, to, promotion});
    return count;
}

static void random_games_round_trip_through_every_notation(void)
{
    struct rng rng = {1};
    for (int game = 0; game < 100; game++) {
        struct board board = board_of(game % 2 ? KIWIPETE : START_FEN);
        while (board_ending(&board) == NOT_ENDED) {
            struct move_list list;
            legal_moves(&board, &list);
            check_round_trips(&board, &list);
            if (rng_below(&rng, 50) == 0)
                CHECK(count_by_is_legal(&board) == list.count);
            make_move(&board, list.moves[rng_below(&rng, list.count)]);
        }
    }
}

/* Returns the FEN as fen_of writes it, or the error message. */
static const char *reread_fen(const char *text)
{
    static struct fen fen;
    struct board board;
    if (!fen_read(text, &board, &err))
        return err.message;
    fen = fen_of(&board);
    return fen.text;
}

static void a_refused_fen_has_a_reason(void)
{
    static const char *const cases[][2] = {
        {"", "needs 4 to 6 fields, and has 0"},
        {"4k3/8/8/8/8/8/8/4K3 w -", "needs 4 to 6 fields, and has 3"},
        {START_FEN " moves", "needs 4 to 6 fields, and has 7"},
        {START_FEN START_FEN START_FEN START_FEN, "longer than 200 characters"},
        {"4k3/8/8/8/8/8/4K3 w - -", "the board needs 8 ranks, and has 7"},
        {"4k3/8/8/8/8/8/8/4K3/ w - -", "the board needs 8 ranks, and has 9"},
        {"4k2/8/8/8/8/8/8/4K3 w - -", "rank 8 has 7 squares"},
        {"4k3r/8/8/8/8/8/8/4K3 w - -", "rank 8 has 9 squares"},
        {"4k3/8/8/8/8/8/7x/4K3 w - -", "rank 2 has a character that is neither a piece nor 1 to 8"},
        {"8/8/8/8/8/8/8/4K3 w - -", "Black has no king"},
        {"4k3/8/8/8/8/8/8/K3K3 w - -", "White has more than one king"},
        {"4k2P/8/8/8/8/8/8/4K3 w - -", "White has a pawn on the first or last rank"},
        {"4k3/pppppppp/p7/8/8/8/8/4K3 w - -", "Black has more than 8 pawns and promoted pieces"},
        {"4k3/8/8/8/8/8/PPPPPPPP/QQ2K3 w - -", "White has more than 8 pawns and promoted pieces"},
        {"4k3/8/8/8/8/8/8/4K3 white - -", "the side to move is 'white', not w or b"},
        {"4k2R/8/8/8/8/8/8/4K3 w - -", "Black is in check but not to move"},
        {"8/8/8/8/8/8/4k3/4K3 b - -", "White is in check but not to move"},
        {"R3k2R/8/5N2/8/8/8/8/4K3 b - -", "Black is in check from more than two pieces"},
        {"4k3/8/8/8/8/8/8/R3K2R w HA -", "the castling rights are 'HA', not - or some of KQkq"},
        {"4k3/8/8/8/8/8/8/R3K2R w KK -", "the castling rights are 'KK', not - or some of KQkq"},
        {"4k3/8/8/8/8/8/8/R3K3 w K -",
         "castling right K needs the king and that rook on their first squares"},
        {"r2k4/8/8/8/8/8/8/4K3 w q -",
         "castling right q needs the king and that rook on their first squares"},
        {"4k3/8/8/8/8/8/8/4K3 w - e9", "the en passant square is 'e9', not - or a square"},
        {"4k3/8/8/8/8/8/8/4K3 w - e6", "no pawn has just passed the en passant square e6"},
        {"4k3/8/8/8/4P3/8/8/4K3 w - e3", "no pawn has just passed the en passant square e3"},
        {"4k3/8/8/8/8/8/8/4K3 w - - -1 1", "the halfmove clock is '-1', not a number from 0 to 999999"},
        {"4k3/8/8/8/8/8/8/4K3 w - - 0 1x", "the move number is '1x', not a number from 0 to 999999"},
    };
    for (int i = 0; i < LENGTH(cases); i++)
        CHECK_TEXT(reread_fen(cases[i][0]), cases[i][1]);
}

static void a_fen_has_one_written_form(void)
{
    CHECK_TEXT(reread_fen(" r3k3/8/8/8/8/8/8/4K2R  b qK -\r\n"), "r3k3/8/8/8/8/8/8/4K2R b Kq - 0 1");
    CHECK_TEXT(reread_fen("4k3/8/8/8/8/8/8/4K3 w - - 3 0"), "4k3/8/8/8/8/8/8/4K3 w - - 3 1");
    CHECK_TEXT(reread_fen("4k3/8/8/3Pp3/8/8/8/4K3 w - e6"), "4k3/8/8/3Pp3/8/8/8/4K3 w - e6 0 1");
    CHECK_TEXT(reread_fen("4k3/8/8/4p3/8/8/8/4K3 w - e6"), "4k3/8/8/4p3/8/8/8/4K3 w - - 0 1");
    CHECK_TEXT(reread_fen("4k3/8/8/K2Pp2r/8/8/8/8 w - e6"), "4k3/8/8/K2Pp2r/8/8/8/8 w - - 0 1"); /* pinned */
}

/* If a damaged FEN is accepted, every legal move must lead to a valid position. */
static void damaged_fens_are_refused_or_playable(void)
{
    static const char alphabet[] = "KQRBNPkqrbnp12345678/ -wae";
    struct rng rng = {2};
    int accepted = 0;
    for (int i = 0; i < 20000; i++) {
        char text[] = KIWIPETE;
        for (int edits = 1 + i % 3; edits; edits--)
            text[rng_below(&rng, sizeof text - 1)] = alphabet[rng_below(&rng, sizeof alphabet - 1)];
        struct board board;
        struct move_list list;
        if (!fen_read(text, &board, &err))
            continue;
        accepted++;
        legal_moves(&board, &list);
        for (int m = 0; m < list.count; m++) {
            struct board next = board;
            make_move(&next, list.moves[m]);
            CHECK_THAT(fen_read(fen_of(&next).text, &next, &err), "%s: %s", text, err.message);
        }
    }
    CHECK(accepted > 100);
}

/* Returns the move in UCI, or the end of the error message, such as "illegal". */
static const char *san_to_uci(const char *fen, const char *text)
{
    static struct move_text uci;
    struct board board = board_of(fen);
    struct move move;
    if (!san_read(&board, text, strlen(text), &move, &err))
        return strrchr(err.message, '\'') + sizeof "' is";
    uci = uci_of(move);
    return uci.text;
}

static void san_accepts_common_variations(void)
{
    const char *fen = "1n2k3/P7/8/2pP4/4p3/1N2PN2/8/R3K2R w KQ c6";
    static const char *const cases[][2] = {
        {"Nbd4", "b3d4"},     {"Nf3-d4!?", "f3d4"},   {"Nxc5", "b3c5"},      {"Nc5", "b3c5"},
        {"0-0", "e1g1"},      {"O-O-O", "e1c1"},      {"e1g1", "e1g1"},      {"d5-d6", "d5d6"},
        {"dxc6e.p.", "d5c6"}, {"dc6", "d5c6"},        {"a8=Q", "a7a8q"},     {"axb8N", "a7b8n"},
        {"a7b8r", "a7b8r"},   {"Nd4", "ambiguous"},   {"N3d4", "ambiguous"}, {"c6", "illegal"},
        {"e4", "illegal"},    {"a8", "illegal"},      {"a8=K", "illegal"},   {"d6=Q", "illegal"},
        {"Qd1", "illegal"},   {"", "not a move"},     {"N", "not a move"},   {"Zd4", "not a move"},
        {"e9", "not a move"}, {"O-O-", "not a move"},
    };
    for (int i = 0; i < LENGTH(cases); i++)
        CHECK_TEXT(san_to_uci(fen, cases[i][0]), cases[i][1]);
}

static void check_answer_line(char *line)
{
    const char *fen = strsep(&line, "\t"), *answer = strsep(&line, "\t");
    if (strcmp(fen, "fen") != 0)
        CHECK_TEXT(san_to_uci(fen, answer), line);
}

static void corpus_pawn_pushes_are_not_captures(void)
{
    if (corpus_folder())
        for_each_line(corpus_folder(), "cases/pawn-push-not-capture.tsv", 6, check_answer_line);
}

static const char *uci_to_san(const char *fen, const char *uci)
{
    static struct move_text san;
    struct board board = board_of(fen);
    struct move move;
    REQUIRE(uci_move_read(&board, uci, &move, &err), err);
    san = san_of(&board, move);
    return san.text;
}

static void san_uses_minimal_disambiguation(void)
{
    const char *queens = "6k1/8/8/8/Q2Q4/8/8/Q3K3 w - -";
    CHECK_TEXT(uci_to_san(queens, "d4d1"), "Qdd1");
    CHECK_TEXT(uci_to_san(queens, "a1d1"), "Q1d1");
    CHECK_TEXT(uci_to_san(queens, "a4d1"), "Qa4d1");
    CHECK_TEXT(uci_to_san("4k3/8/8/8/1b6/2N5/8/4K1N1 w - -", "g1e2"), "Ne2"); /* the other is pinned */
}

static void uci_is_strict(void)
{
    static const char *const malformed[] = {"", "e4", "E2E4", "e2-e4", "e2e4 ", "e7e8k", "e7e8Q", "0000"};
    struct board board = start_board();
    struct move move;
    for (int i = 0; i < LENGTH(malformed); i++)
        CHECK_THAT(!uci_move_parse(malformed[i], strlen(malformed[i]), &move), "'%s'", malformed[i]);
    CHECK(!uci_move_read(&board, "e2e4q", &move, &err));
    CHECK_TEXT(err.message, "'e2e4q' is illegal");
}

static enum ending ending_of(const char *fen)
{
    struct board board = board_of(fen);
    return board_ending(&board);
}

static void endings_on_both_sides_of_each_rule(void)
{
    CHECK(ending_of("7k/8/6K1/8/8/8/8/R7 w - - 149 99") == NOT_ENDED);
    CHECK(ending_of("7k/8/6K1/8/8/8/8/1R6 b - - 150 99") == SEVENTY_FIVE_MOVES);
    CHECK(ending_of("R6k/8/6K1/8/8/8/8/8 b - - 150 99") == CHECKMATE);
    CHECK(ending_of("7k/5Q2/6K1/8/8/8/8/8 b - -") == STALEMATE);
    CHECK(ending_of("7k/8/8/8/8/8/8/KN6 w - -") == INSUFFICIENT_MATERIAL);
    CHECK(ending_of("6nk/8/8/8/8/8/8/KN6 w - -") == NOT_ENDED);
    CHECK(ending_of("6bk/8/8/8/8/8/8/KB6 w - -") == INSUFFICIENT_MATERIAL);
    CHECK(ending_of("5b1k/8/8/8/8/8/8/KB6 w - -") == NOT_ENDED);
}

static enum phase phase_of(const char *fen)
{
    struct board board = board_of(fen);
    return board_phase(&board);
}

static void phases_on_both_sides_of_each_rule(void)
{
    CHECK(phase_of("rnbqkbnr/8/8/8/8/8/8/RNBQKBNR b - - 0 10") == OPENING);
    CHECK(phase_of("rnbqkbnr/8/8/8/8/8/8/RNBQKBNR w - - 0 11") == MIDDLEGAME);
    CHECK(phase_of("rnb1kbnr/8/8/8/8/8/8/RNB1KBNR w - - 0 1") == ENDGAME);
    CHECK(phase_of("r3k3/8/8/8/8/8/8/RNBQK3 w - - 0 30") == ENDGAME);     /* 2550 */
    CHECK(phase_of("r2qk3/8/8/8/8/8/8/1N1QK3 w - - 0 30") == MIDDLEGAME); /* 2620 */
}

/* Plays the moves, and returns how many times the last position has occurred. */
static int play(struct game *game, const char *moves)
{
    for (const char *at = moves; *at; at += strspn(at, " ")) {
        struct move move;
        size_t length = strcspn(at, " ");
        REQUIRE(san_read(&game->board, at, length, &move, &err), err);
        game_play(game, move);
        at += length;
    }
    return game_repetitions(game);
}

static void repetitions_are_counted(void)
{
    struct board start = start_board();
    struct game game = {0};
    game_begin(&game, &start);
    for (int count = 2; count <= 5; count++) {
        CHECK(game_ending(&game) == NOT_ENDED);
        CHECK(play(&game, "Nf3 Nf6 Ng1 Ng8") == count);
    }
    CHECK(game_ending(&game) == FIVEFOLD_REPETITION);

    game_begin(&game, &start);
    CHECK(play(&game, "e4 e5 Nf3 Nf6 Ng1 Ng8") == 2);       /* no pawn could take en passant */
    CHECK(play(&game, "Ke2 Ke7 Ke1 Ke8") == 1);             /* the castling rights are gone */
    CHECK(play(&game, "Qe2 Nf6 Qf3 Ng8 Qd1") == 1);         /* the other side is to move */
    CHECK(play(&game, "a5 h3 a4 b4 Nf6 Nf3 Ng8 Ng1") == 1); /* a pawn could take en passant */
    CHECK(play(&game, "Nf6 Nf3 Ng8 Ng1") == 2);
    game_free(&game);
}

int main(void)
{
    RUN(published_perft_counts);
    RUN(corpus_perft_counts);
    RUN(there_is_one_key_for_each_position);
    RUN(moves_phases_and_endings_are_those_of_python_chess);
    RUN(random_games_round_trip_through_every_notation);
    RUN(a_refused_fen_has_a_reason);
    RUN(a_fen_has_one_written_form);
    RUN(damaged_fens_are_refused_or_playable);
    RUN(san_accepts_common_variations);
    RUN(corpus_pawn_pushes_are_not_captures);
    RUN(san_uses_minimal_disambiguation);
    RUN(uci_is_strict);
    RUN(endings_on_both_sides_of_each_rule);
    RUN(phases_on_both_sides_of_each_rule);
    RUN(repetitions_are_counted);
    return tests_status();
}
