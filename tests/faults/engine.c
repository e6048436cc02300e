/* A fake Stockfish for faults.py. It starts at once, and gives legal moves and repeatable scores for any
 * position. To test that programs clean up their engines, it is hard to stop: it runs as the child of a
 * wrapper process, and does not exit at the end of its input.
 *
 * ENGINE_FAULT is crash, hang or garbage. ENGINE_WHEN is start, once (one search in the whole trial) or
 * always. A fault creates the file ../engine-failed. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "chess/notation.h"

static const char greeting[] = "id name Stand-in 1\n"
                               "option name Hash type spin default 16 min 1 max 1024\n"
                               "option name MultiPV type spin default 1 min 1 max 256\n"
                               "option name Skill Level type spin default 20 min 0 max 20\n"
                               "option name UCI_ShowWDL type check default false\n"
                               "uciok";

static bool is_set(const char *variable, const char *value)
{
    const char *found = getenv(variable);
    return found && !strcmp(found, value);
}

static bool misbehaves(const char *when)
{
    if (!is_set("ENGINE_WHEN", when))
        return false;
    int mark = open("../engine-failed", O_WRONLY | O_CREAT | (strcmp(when, "once") ? 0 : O_EXCL), 0666);
    if (mark < 0)
        return false;
    close(mark);
    if (is_set("ENGINE_FAULT", "crash"))
        raise(SIGKILL);
    while (is_set("ENGINE_FAULT", "hang"))
        pause();
    static const char garbage[] = "\0\xff\x1b[2J%n%s\ninfo depth -1 multipv 99999999999 score cp x wdl 1 pv\n"
                                  "info depth 1 score mate pv z9z9\nuciok\nbestmove \xfe\"\\\n";
    fwrite(garbage, 1, sizeof garbage - 1, stdout);
    return true;
}

static struct board position_of(char *fen)
{
    struct board board;
    struct move move;
    struct error err = {0};
    char *moves = strstr(fen, " moves ");
    if (moves)
        *moves = '\0', moves += strlen(" moves ");
    fen_read(fen, &board, &err);
    for (char *word; !err.failed && moves && (word = strtok_r(moves, " ", &moves));)
        if (uci_move_read(&board, word, &move, &err))
            make_move(&board, move);
    if (err.failed)
        die("%s", err.message);
    return board;
}

/* Chooses a mate if there is one, so that games end, and otherwise a move by the position's hash. */
static int best_move_index(const struct board *board, const struct move_list *legal, uint64_t key)
{
    for (int i = 0; i < legal->count; i++) {
        struct board next = *board;
        make_move(&next, legal->moves[i]);
        if (board_ending(&next) == CHECKMATE)
            return i;
    }
    return legal->count ? (int)(key % legal->count) : 0;
}

static void search(const struct board *board, const char *command, long lines)
{
    const char *only = strstr(command, "searchmoves "), *limit = strstr(command, "depth ");
    long depth = limit ? strtol(limit + strlen("depth "), NULL, 10) : 5;
    uint64_t key = hash_mix(board_key(board), board->move_number + 1000 * depth);
    struct move_list legal;
    legal_moves(board, &legal);
    struct move_text best = {"(none)"};
    for (int rank = 0, shown = 0, first = best_move_index(board, &legal, key);
         rank < legal.count && shown < lines; rank++) {
        struct move_text move = uci_of(legal.moves[(first + rank) % legal.count]);
        if (only && strcmp(only + strlen("searchmoves "), move.text) != 0)
            continue;
        if (!shown++)
            best = move;
        int score = (int)(key >> 57) - 64 - rank;
        printf("info depth %ld multipv %d score cp %d wdl %d 400 %d nodes 1 pv %s\n", depth, shown, score,
               300 + score, 300 - score, move.text);
    }
    printf("bestmove %s\n", best.text);
}

int main(void)
{
    if (fork() > 0)
        _exit(wait(NULL) > 0);
    struct board board = start_board();
    long lines = 1;
    for (char line[1 << 16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        line[strcspn(line, "\n")] = '\0';
        if (!strcmp(line, "uci") && !misbehaves("start"))
            puts(greeting);
        else if (!strcmp(line, "isready"))
            puts("readyok");
        else if (strstr(line, "name MultiPV value "))
            lines = strtol(strrchr(line, ' '), NULL, 10);
        else if (!strncmp(line, "position fen ", strlen("position fen ")))
            board = position_of(line + strlen("position fen "));
        else if (!strncmp(line, "go", 2) && !misbehaves("once") && !misbehaves("always"))
            search(&board, line, lines);
    }
    for (;;)
        pause();
}
