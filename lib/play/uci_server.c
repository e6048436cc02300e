#include "play/uci_server.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/options.h"
#include "chess/notation.h"
#include "play/strength.h"
#include "play/timed_player.h"
#include "stream/filter.h"
#include "stream/input.h"
#include "tree/batched_search.h"

#define BLANKS " \t\r"
enum { MAX_OVERHEAD_MS = 5000, MAX_THREADS = 1024, LONGEST_MATE = 1000 };

/* These options have no effect. They are listed because lichess-bot sets them, and will not start an engine
 * that lacks them. */
static const char *const ignored_options[][2] = {
    {"Hash", "spin default 16 min 1 max 33554432"},
    {"SyzygyPath", "string default <empty>"},
    {"UCI_ShowWDL", "check default false"},
};

struct server {
    const struct player *player;
    const struct uci_settings *settings;
    struct timed_player *timed;
    struct game game;
    bool bad_position; /* the last `position` command could not be read */
    long games;

    /* The options. The timer thread reads `ponder`. */
    long overhead_ms, threads, elo;
    bool limit_strength;
    _Atomic bool ponder;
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

/* MCTS has no iterations, so its `depth` is the number of bits of its nodes. */
static int depth_of_nodes(long nodes)
{
    return 64 - __builtin_clzl(nodes);
}

/* The PV is the search's, unless the move was sampled or there was no search. */
static void send_info(void *context, const struct move_result *result)
{
    (void)context;
    const struct search_report *search = &result->search;
    int cp = result->eval_cp, mate = MATE_CP - abs(cp);
    struct str line = {0};
    if (search->nodes)
        str_printf(&line, " depth %d seldepth %d", depth_of_nodes(search->nodes), search->height);
    if (mate < LONGEST_MATE)
        str_printf(&line, " score mate %d", cp > 0 ? mate : -mate);
    else
        str_printf(&line, " score cp %d", cp);
    if (search->nodes)
        str_printf(&line, " nodes %ld nps %.0f time %.0f", search->nodes,
                   (double)search->nodes / fmax(result->seconds, 1e-3), 1000 * result->seconds);
    if (!is_null_move(result->move))
        str_printf(&line, " pv %s", uci_of(result->move).text);
    for (int ply = 1; ply < search->pv_length && same_move(*search->pv, result->move); ply++)
        str_printf(&line, " %s", uci_of(search->pv[ply]).text);
    send_line("info", line.data);
    str_free(&line);
}

/* Match runners expect a score before every move, so one is sent even for a player that gives none. */
static void send_bestmove(void *context, const struct move_result *result)
{
    const struct server *server = context;
    const struct search_report *search = &result->search;
    if (result->fallback.failed)
        send_line("info string a random move: ", result->fallback.message);
    send_info(context, result);
    bool expects_reply = server->ponder && search->pv_length > 1 && same_move(*search->pv, result->move);
    char *moves = xformat("%s%s%s", is_null_move(result->move) ? "(none)" : uci_of(result->move).text,
                          expects_reply ? " ponder " : "", expects_reply ? uci_of(search->pv[1]).text : "");
    send_line("bestmove ", moves);
    free(moves);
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

/* The steps of UCI_Elo were measured on the built-in model, and would be wrong for any other. */
static bool has_levels(const struct server *server)
{
    return server->player->searches && server->settings->is_builtin;
}

static void send_id_and_options(const struct server *server)
{
    send_line("id name chesspipe ", server->player->name);
    send_line("id author ", "the chesspipe developers");
    printf("option name Move Overhead type spin default %d min 0 max %d\n", DEFAULT_OVERHEAD_MS,
           MAX_OVERHEAD_MS);
    printf("option name Threads type spin default %ld min 1 max %d\n", server->settings->threads,
           MAX_THREADS);
    puts("option name Ponder type check default false");
    if (has_levels(server)) {
        puts("option name UCI_LimitStrength type check default false");
        printf("option name UCI_Elo type spin default %d min %d max %d\n", MIN_ELO, MIN_ELO, MAX_ELO);
    }
    for (int i = 0; i < LENGTH(ignored_options); i++)
        printf("option name %s type %s\n", ignored_options[i][0], ignored_options[i][1]);
    send_line("uciok", "");
}

static bool set_named_option(struct server *server, const char *name, const char *value, struct error *err)
{
    bool ponder = server->ponder;
    const struct option table[] = {
        OPT_LONG("Move Overhead", &server->overhead_ms, 0, MAX_OVERHEAD_MS, ""),
        OPT_LONG("Threads", &server->threads, 1, MAX_THREADS, ""),
        OPT_FLAG("Ponder", &ponder, ""),
        OPT_FLAG(has_levels(server) ? "UCI_LimitStrength" : NULL, &server->limit_strength, ""),
        OPT_LONG("UCI_Elo", &server->elo, MIN_ELO, MAX_ELO, ""),
        OPT_END,
    };
    for (int i = 0; i < LENGTH(ignored_options); i++)
        if (!strcasecmp(name, ignored_options[i][0]))
            return true;
    const struct option *option = table;
    while (option->name && strcasecmp(name, option->name) != 0)
        option++;
    bool ok = option->name ? option_set(table, option->name, value, err)
                           : fail(err, "there is no option '%.80s'", name);
    server->ponder = ponder;
    return ok;
}

static bool set_option(struct server *server, char *rest, struct error *err)
{
    if (strcmp(next_word(&rest), "name") != 0)
        return fail(err, "expected name");
    char *name = words_until(&rest, "value");
    bool ok = set_named_option(server, name, next_word(&rest), err);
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

/* The lowest limit that is given applies. With none, a search that has no clock keeps the player's default.
 */
static void limit_search(const struct server *server, struct move_request *turn, long asked)
{
    struct strength level = server->limit_strength ? strength_for_elo(server->elo) : (struct strength){0};
    const long limits[] = {asked, server->settings->nodes, level.nodes,
                           turn->held || isfinite(turn->time.limit) ? MAX_SEARCH_NODES : 0};
    for (int i = 0; i < LENGTH(limits); i++)
        if (limits[i] && (!turn->nodes || limits[i] < turn->nodes))
            turn->nodes = limits[i];
    turn->temperature = level.temperature;
    turn->threads = (int)server->threads;
}

static long next_number(char **rest)
{
    return strtol(next_word(rest), NULL, 10);
}

/* Every `go` must get a bestmove, so unknown words are ignored. */
static void handle_go(struct server *server, char *rest)
{
    const struct board *board = &server->game.board;
    struct move_request turn = {.game_key = server->games};
    double limits[CLOCK_LIMITS] = {NAN, NAN, NAN, NAN, NAN, NAN};
    long nodes = 0;
    for (const char *word; *(word = next_word(&rest));) {
        int limit = choice_index(CLOCK_WORDS, word);
        struct move move;
        if (limit >= 0) {
            limits[limit] = (double)next_number(&rest);
        } else if (choice_index("nodes|depth", word) >= 0) {
            long number = next_number(&rest);
            number = strcasecmp(word, "depth") ? MAX(number, 1) : 1L << (MAX(1, MIN(number, 32)) - 1);
            nodes = nodes ? MIN(nodes, number) : number;
        } else if (choice_index("infinite|ponder", word) >= 0) {
            turn.held = true;
        } else if (turn.allowed.count < MAX_MOVES && /* one of the searchmoves */
                   lichess_move_read(board, word, strlen(word), &move, &(struct error){0})) {
            turn.allowed.moves[turn.allowed.count++] = move;
        }
    }
    if (server->bad_position) {
        const struct board start = start_board();
        game_begin(&server->game, &start); /* so that the score is not that of an earlier position */
        turn.allowed.count = 0;
    } else if (!turn.allowed.count) {
        legal_moves(board, &turn.allowed);
    }
    turn.time = time_budget(limits, board, (double)server->overhead_ms);
    limit_search(server, &turn, nodes);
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

bool uci_serve(struct player *player, const struct uci_settings *settings, struct error *err)
{
    struct input *input = input_open("-", err);
    if (!input)
        return false;
    struct server server = {player, settings, .overhead_ms = DEFAULT_OVERHEAD_MS, settings->threads, MIN_ELO};
    server.timed =
        timed_player_start(player, settings->seed, (struct move_listener){send_info, send_bestmove, &server});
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
