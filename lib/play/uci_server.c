#include "play/uci_server.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/options.h"
#include "chess/notation.h"
#include "play/timed_player.h"
#include "stream/filter.h"
#include "stream/input.h"

#define BLANKS " \t\r"
enum { DEFAULT_OVERHEAD_MS = 10, MAX_OVERHEAD_MS = 5000, LONGEST_MATE = 1000 };

/* These options have no effect. They are listed because lichess-bot sets them, and will not start an engine
 * that lacks them. */
static const char *const ignored_options[][2] = {
    {"Threads", "spin default 1 min 1 max 1024"},
    {"Hash", "spin default 16 min 1 max 33554432"},
    {"SyzygyPath", "string default <empty>"},
    {"UCI_ShowWDL", "check default false"},
    {"Ponder", "check default false"},
};

struct server {
    const char *name;
    struct timed_player *timed;
    struct game game;
    bool bad_position; /* the last `position` command could not be read */
    long games, overhead_ms;
};

/* Prints exactly one line: a newline or any other unprintable character in the text becomes '?'. */
static void send_line(const char *start, const char *text)
{
    char *line = xformat("%s%s", start, text);
    for (char *c = line; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    puts(line);
    filter_flush();
    free(line);
}

/* Match runners expect a score before every move, so one is sent even for a player that gives none. */
static void send_bestmove(const struct move_result *result)
{
    bool none = is_null_move(result->move);
    if (result->fallback.failed)
        send_line("info string a random move: ", result->fallback.message);
    int cp = result->eval_cp, mate = MATE_CP - abs(cp);
    if (mate < LONGEST_MATE)
        printf("info score mate %d", cp > 0 ? mate : -mate);
    else
        printf("info score cp %d", cp);
    send_line(none ? "" : " pv ", none ? "" : uci_of(result->move).text);
    send_line("bestmove ", none ? "(none)" : uci_of(result->move).text);
}

/* Returns an empty string if no word is left. */
static const char *next_word(char **rest)
{
    const char *word = strtok_r(*rest, BLANKS, rest);
    return word ? word : "";
}

/* Joins the words before `stop` with single spaces, and consumes `stop`. The caller frees the result. */
static char *words_until(char **rest, const char *stop)
{
    struct str words = {0};
    str_clear(&words);
    for (const char *word; *(word = next_word(rest)) && strcmp(word, stop) != 0;)
        str_printf(&words, words.length ? " %s" : "%s", word);
    return words.data;
}

static void send_id_and_options(const struct server *server)
{
    send_line("id name chesspipe ", server->name);
    send_line("id author ", "the chesspipe developers");
    printf("option name Move Overhead type spin default %d min 0 max %d\n", DEFAULT_OVERHEAD_MS,
           MAX_OVERHEAD_MS);
    for (int i = 0; i < LENGTH(ignored_options); i++)
        printf("option name %s type %s\n", ignored_options[i][0], ignored_options[i][1]);
    send_line("uciok", "");
}

static bool set_option(struct server *server, char *rest, struct error *err)
{
    const struct option table[] = {OPT_LONG("Move Overhead", &server->overhead_ms, 0, MAX_OVERHEAD_MS, ""),
                                   OPT_END};
    if (strcmp(next_word(&rest), "name") != 0)
        return fail(err, "expected name");
    char *name = words_until(&rest, "value");
    bool ok = false;
    for (int i = 0; i < LENGTH(ignored_options); i++)
        ok |= !strcasecmp(name, ignored_options[i][0]);
    if (!strcasecmp(name, table->name))
        ok = option_set(table, table->name, next_word(&rest), err);
    else if (!ok)
        error_set(err, "there is no option '%.80s'", name);
    free(name);
    return ok;
}

static bool read_position(struct game *game, char *rest, struct error *err)
{
    struct board board = start_board();
    char *start = words_until(&rest, "moves");
    bool ok = !strncmp(start, "fen ", 4)
                  ? fen_read_setup(start + 4, &board, err)
                  : !strcmp(start, "startpos") || fail(err, "expected startpos or fen, then moves");
    free(start);
    if (!ok)
        return false;
    game_begin(game, &board);
    for (const char *word; *(word = next_word(&rest));) {
        struct move move;
        if (!lichess_move_read(&game->board, word, strlen(word), &move, err) ||
            !game_play_checked(game, move, err))
            return fail_in(err, "move %d", game->length + 1);
    }
    return true;
}

#define LIMIT_WORDS "wtime|btime|winc|binc|movestogo|movetime"
enum limit { TIME, INCREMENT = TIME + 2, MOVES_TO_GO = INCREMENT + 2, MOVETIME, LIMITS };

/* The deadline for a move. A player takes as long as it takes, so this is an upper limit and not a target.
 * The limit is generous, because a late answer is replaced by a random move.
 *   - With a clock: a quarter of (the mover's time minus the overhead), or 1/movestogo of it if movestogo is
 *     under 4, plus half the increment; but at most 90% of that time.
 *   - With 10 ms or less on the clock: half of (the increment minus the overhead), but at least a quarter of
 *     the increment.
 *   - With movetime: at most movetime minus the overhead, or half of movetime if that is more.
 * A limit that was not given is NAN, which fmin and fmax ignore. */
static double seconds_allowed(const double limits[static LIMITS], enum color mover, double overhead_ms)
{
    double left = limits[TIME + mover] - overhead_ms, increment = fmax(0, limits[INCREMENT + mover]);
    double share = left / fmax(1, fmin(4, limits[MOVES_TO_GO])) + increment / 2;
    double fixed = fmax(limits[MOVETIME] - overhead_ms, limits[MOVETIME] / 2);
    double allowed_ms = fmin(fmin(share, 0.9 * left), fixed);
    /* In a game with only an increment, the clock is sent as 0 or as a few milliseconds. */
    if (limits[TIME + mover] <= DEFAULT_OVERHEAD_MS && (increment || !isnan(fixed)))
        allowed_ms = fmin(increment ? fmax(increment - overhead_ms, increment / 2) / 2 : NAN, fixed);
    return isnan(allowed_ms) ? INFINITY : fmax(0, allowed_ms) / 1000;
}

/* Every `go` must get a bestmove, so unknown words are ignored. */
static void handle_go(struct server *server, char *rest)
{
    const struct board *board = &server->game.board;
    struct move_request turn = {.game_key = server->games};
    double limits[LIMITS] = {NAN, NAN, NAN, NAN, NAN, NAN};
    for (const char *word; *(word = next_word(&rest));) {
        int limit = choice_index(LIMIT_WORDS, word);
        struct move move;
        if (limit >= 0)
            limits[limit] = (double)strtol(next_word(&rest), NULL, 10);
        else if (choice_index("infinite|ponder", word) >= 0)
            turn.held = true;
        else if (turn.allowed.count < MAX_MOVES && /* one of the searchmoves */
                 lichess_move_read(board, word, strlen(word), &move, &(struct error){0}))
            turn.allowed.moves[turn.allowed.count++] = move;
    }
    if (server->bad_position) {
        const struct board start = start_board();
        game_begin(&server->game, &start); /* so that the score is not that of an earlier position */
        turn.allowed.count = 0;
    } else if (!turn.allowed.count) {
        legal_moves(board, &turn.allowed);
    }
    turn.seconds = seconds_allowed(limits, board->turn, (double)server->overhead_ms);
    timed_player_begin(server->timed, &server->game, &turn);
}

static bool run_command(struct server *server, const char *command, char *rest, struct error *err)
{
    if (!strcmp(command, "uci"))
        send_id_and_options(server);
    else if (!strcmp(command, "isready"))
        send_line("readyok", "");
    else if (!strcmp(command, "setoption"))
        return set_option(server, rest, err);
    else if (!strcmp(command, "ucinewgame"))
        server->games++;
    else if (!strcmp(command, "position"))
        return !(server->bad_position = !read_position(&server->game, rest, err));
    else if (!strcmp(command, "go"))
        handle_go(server, rest);
    else if (!strcmp(command, "ponderhit"))
        timed_player_release(server->timed);
    else if (!strcmp(command, "stop"))
        timed_player_stop(server->timed);
    else if (*command && choice_index("debug|register", command) < 0)
        return fail(err, "no such command");
    return true;
}

static void read_commands(struct input *input, struct server *server, struct error *err)
{
    struct str line = {0};
    bool quit = false;
    while (!quit && input_line(input, &line, err)) {
        char *rest = line.data;
        const char *command = next_word(&rest);
        struct error bad = {0};
        if ((quit = !strcmp(command, "quit")) || run_command(server, command, rest, &bad))
            continue;
        error_prefix(&bad, "stdin:%ld: %.40s", input_line_number(input), command);
        send_line("info string ", bad.message);
    }
    if (!quit)
        timed_player_finish(server->timed);
    str_free(&line);
}

bool uci_serve(struct player *player, long seed, struct error *err)
{
    struct input *input = input_open("-", err);
    if (!input)
        return false;
    struct server server = {player->name, timed_player_start(player, seed, send_bestmove),
                            .overhead_ms = DEFAULT_OVERHEAD_MS};
    struct board start = start_board();
    game_begin(&server.game, &start);
    read_commands(input, &server, err);
    if (!timed_player_end(server.timed)) {
        if (err->failed)
            note("%s", err->message);
        _exit(err->failed ? STATUS_FAILURE : 0);
    }
    game_free(&server.game);
    input_close(input);
    return !err->failed;
}
