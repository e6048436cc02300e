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

/* These change nothing, but lichess-bot will not start an engine that lacks them. */
static const char *const idle_options[][2] = {
    {"Threads", "spin default 1 min 1 max 1024"},
    {"Hash", "spin default 16 min 1 max 33554432"},
    {"SyzygyPath", "string default <empty>"},
    {"UCI_ShowWDL", "check default false"},
    {"Ponder", "check default false"},
};

struct bot {
    const char *name;
    struct timed_player *thinker;
    struct game game;
    bool lost; /* the last position could not be read */
    long games, overhead_ms;
};

/* One line, whatever the text holds. */
static void say(const char *start, const char *text)
{
    char *line = xformat("%s%s", start, text);
    for (char *c = line; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    puts(line);
    filter_flush();
    free(line);
}

/* Match runners want a score before every move, even from a player that has none. */
static void answer(const struct move_result *outcome)
{
    bool none = is_null_move(outcome->move);
    if (outcome->drawn.failed)
        say("info string a random move: ", outcome->drawn.message);
    int cp = outcome->eval_cp, mate = MATE_CP - abs(cp);
    if (mate < LONGEST_MATE)
        printf("info score mate %d", cp > 0 ? mate : -mate);
    else
        printf("info score cp %d", cp);
    say(none ? "" : " pv ", none ? "" : uci_of(outcome->move).text);
    say("bestmove ", none ? "(none)" : uci_of(outcome->move).text);
}

static const char *next_word(char **rest) /* empty at the end */
{
    const char *word = strtok_r(*rest, BLANKS, rest);
    return word ? word : "";
}

/* Joins the words before `stop` with single spaces, and passes over that. */
static char *words_until(char **rest, const char *stop)
{
    struct str words = {0};
    str_clear(&words);
    for (const char *word; *(word = next_word(rest)) && strcmp(word, stop) != 0;)
        str_printf(&words, words.length ? " %s" : "%s", word);
    return words.data;
}

static void introduce(const struct bot *bot)
{
    say("id name chesspipe ", bot->name);
    say("id author ", "the chesspipe developers");
    printf("option name Move Overhead type spin default %d min 0 max %d\n", DEFAULT_OVERHEAD_MS,
           MAX_OVERHEAD_MS);
    for (int i = 0; i < LENGTH(idle_options); i++)
        printf("option name %s type %s\n", idle_options[i][0], idle_options[i][1]);
    say("uciok", "");
}

static bool set_option(struct bot *bot, char *rest, struct error *err)
{
    const struct option table[] = {OPT_LONG("Move Overhead", &bot->overhead_ms, 0, MAX_OVERHEAD_MS, ""),
                                   OPT_END};
    if (strcmp(next_word(&rest), "name") != 0)
        return fail(err, "expected name");
    char *name = words_until(&rest, "value");
    bool ok = false;
    for (int i = 0; i < LENGTH(idle_options); i++)
        ok |= !strcasecmp(name, idle_options[i][0]);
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
        if (!lichess_move_read(&game->board, word, strlen(word), &move, err) || !game_extend(game, move, err))
            return fail_in(err, "move %d", game->length + 1);
    }
    return true;
}

#define LIMIT_WORDS "wtime|btime|winc|binc|movestogo|movetime"
enum limit { TIME, INCREMENT = TIME + 2, MOVES_TO_GO = INCREMENT + 2, MOVETIME, LIMITS };

/* A player takes what time it takes, so this is no aim but a guard. It is generous, since a move that comes
 * too late is lost. fmin and fmax pass over a limit that was not given, which is NAN. */
static double seconds_allowed(const double limits[static LIMITS], enum color mover, double overhead_ms)
{
    double left = limits[TIME + mover] - overhead_ms, increment = fmax(0, limits[INCREMENT + mover]);
    double share = left / fmax(1, fmin(4, limits[MOVES_TO_GO])) + increment / 2;
    double fixed = fmax(limits[MOVETIME] - overhead_ms, limits[MOVETIME] / 2);
    double most = fmin(fmin(share, 0.9 * left), fixed);
    /* A game of increment alone is sent with a clock of 0, or of a token millisecond or so. */
    if (limits[TIME + mover] <= DEFAULT_OVERHEAD_MS && (increment || !isnan(fixed)))
        most = fmin(increment ? fmax(increment - overhead_ms, increment / 2) / 2 : NAN, fixed);
    return isnan(most) ? INFINITY : fmax(0, most) / 1000;
}

/* Every `go` gets its bestmove, so what is not understood is passed over. */
static void go(struct bot *bot, char *rest)
{
    const struct board *board = &bot->game.board;
    struct move_request turn = {.game_key = bot->games};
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
    if (bot->lost) {
        const struct board start = start_board();
        game_begin(&bot->game, &start); /* so that the score is not that of an earlier position */
        turn.allowed.count = 0;
    } else if (!turn.allowed.count) {
        legal_moves(board, &turn.allowed);
    }
    turn.seconds = seconds_allowed(limits, board->turn, (double)bot->overhead_ms);
    timed_player_begin(bot->thinker, &bot->game, &turn);
}

static bool obey(struct bot *bot, const char *command, char *rest, struct error *err)
{
    if (!strcmp(command, "uci"))
        introduce(bot);
    else if (!strcmp(command, "isready"))
        say("readyok", "");
    else if (!strcmp(command, "setoption"))
        return set_option(bot, rest, err);
    else if (!strcmp(command, "ucinewgame"))
        bot->games++;
    else if (!strcmp(command, "position"))
        return !(bot->lost = !read_position(&bot->game, rest, err));
    else if (!strcmp(command, "go"))
        go(bot, rest);
    else if (!strcmp(command, "ponderhit"))
        timed_player_release(bot->thinker);
    else if (!strcmp(command, "stop"))
        timed_player_stop(bot->thinker);
    else if (*command && choice_index("debug|register", command) < 0)
        return fail(err, "no such command");
    return true;
}

static void listen_to(struct input *input, struct bot *bot, struct error *err)
{
    struct str line = {0};
    bool quit = false;
    while (!quit && input_line(input, &line, err)) {
        char *rest = line.data;
        const char *command = next_word(&rest);
        struct error bad = {0};
        if ((quit = !strcmp(command, "quit")) || obey(bot, command, rest, &bad))
            continue;
        error_prefix(&bad, "stdin:%ld: %.40s", input_line_number(input), command);
        say("info string ", bad.message);
    }
    if (!quit)
        timed_player_finish(bot->thinker);
    str_free(&line);
}

bool uci_serve(struct player *player, long seed, struct error *err)
{
    struct input *input = input_open("-", err);
    if (!input)
        return false;
    struct bot bot = {player->name, timed_player_start(player, seed, answer),
                      .overhead_ms = DEFAULT_OVERHEAD_MS};
    struct board start = start_board();
    game_begin(&bot.game, &start);
    listen_to(input, &bot, err);
    if (!timed_player_end(bot.thinker)) {
        if (err->failed)
            note("%s", err->message);
        _exit(err->failed ? STATUS_FAILURE : 0);
    }
    game_free(&bot.game);
    input_close(input);
    return !err->failed;
}
