/* Both sides of UCI get the same lines: as an engine's output, and as a GUI's commands to uci-bot. */
#include <stdio.h>

#include "base/options.h"
#include "engine/uci.h"
#include "fuzz.h"
#include "play/timed_player.h"
#include "play/uci_server.h"
#include "tree/engine_priors.h"

/* ---- An engine's lines give distinct moves, best first, and it is told one line for an option ----
 * This process takes the place of the library's. It says the input's lines, whatever it is told. */

static struct process {
    const char *at, *end;
    struct str line;
    int lines_told;
} script;

struct process *process_start(const char *path, struct error *err)
{
    (void)path, (void)err;
    return &script;
}

void process_end(struct process *process)
{
    str_free(&process->line);
}

enum io_status process_write(struct process *process, const char *text, double deadline, struct error *err)
{
    (void)deadline, (void)err;
    for (; (text = strpbrk(text, "\r\n")); text++)
        process->lines_told++;
    return IO_OK;
}

enum io_status process_read(struct process *process, char **line, double deadline, struct error *err)
{
    (void)deadline;
    const char *end = memchr(process->at, '\n', process->end - process->at);
    if (!end)
        return error_set(err, "closed its pipe"), IO_ERROR;
    str_clear(&process->line);
    str_append(&process->line, process->at, end - process->at);
    process->at = end + 1;
    *line = process->line.data;
    return IO_OK;
}

static void check_line(const struct pv_line *line)
{
    float sum = line->wdl[0] + line->wdl[1] + line->wdl[2];
    MUST(abs(line->score_cp) <= MATE_CP && (sum == 0 || (sum > 0.999F && sum < 1.001F)));
    MUST(*line->move && memchr(line->move, '\0', sizeof line->move) && !strpbrk(line->move, " \t"));
}

static void check_batch(const struct pv_set *batch)
{
    MUST(batch->count <= INFO_MAX_LINES);
    for (const struct pv_line *line = batch->lines; line < batch->lines + batch->count; line++) {
        check_line(line);
        for (const struct pv_line *better = batch->lines; better < line; better++)
            MUST(better->score_cp >= line->score_cp && strcmp(better->move, line->move) != 0);
    }
}

static void check_hearing(const struct engine_priors *priors)
{
    for (const struct move_prior *o = priors->moves; o < priors->moves + priors->count; o++) {
        MUST(is_legal(priors->board, o->move) && o->prior >= 0 && isfinite(o->prior));
        MUST(o->wdl.win >= 0 && o->wdl.loss >= 0 && o->wdl.win + o->wdl.loss < 1.001F);
        for (const struct move_prior *better = priors->moves; better < o; better++)
            MUST(better->prior >= o->prior && !same_move(better->move, o->move));
    }
}

static void search_with(struct uci *uci, void (*listen)(void *, char *), long nodes)
{
    struct board board = start_board();
    struct engine_priors priors = {.board = &board};
    struct search_request search = {START_FEN, nodes, .listen = listen, .listener = &priors};
    struct search_result result;
    if (uci_search(uci, &search, &result, &(struct error){0}) != IO_OK)
        return;
    check_batch(&result.found);
    if (listen && engine_priors_finish(&priors))
        check_hearing(&priors);
}

static void hear_engine(const char *bytes, size_t length)
{
    struct error err = {0};
    script = (struct process){.at = bytes, .end = bytes + length};
    struct uci *uci = uci_start("stand-in", 1, &err);
    if (!uci)
        return MUST(says_why(&err));
    const char *value = memrchr(bytes, '=', length), *searching = script.at;
    script.lines_told = 0;
    bool set = uci_set(uci, "Hash", value ? value + 1 : "1", &err);
    MUST(script.lines_told == set);

    void (*listeners[])(void *, char *) = {NULL, engine_priors_read_multipv, engine_priors_read_lc0};
    for (int i = 0; i < LENGTH(listeners); i++) {
        script.at = searching;
        search_with(uci, listeners[i], length % 2 ? 1000 : 0);
    }
    uci_end(uci);
}

/* ---- A GUI's lines give legal turns, and one bestmove for each ----
 * This thinker takes the place of the library's. It answers at once, and needs no thread. */

static struct timed_player {
    void (*answer)(const struct move_result *outcome);
    int turns;
} stand_in;

struct timed_player *timed_player_start(struct player *player, long seed,
                                        void (*answer)(const struct move_result *outcome))
{
    (void)player, (void)seed;
    stand_in = (struct timed_player){answer, 0};
    return &stand_in;
}

void timed_player_begin(struct timed_player *thinker, const struct game *game,
                        const struct move_request *turn)
{
    MUST(turn->seconds >= 0 && turn->allowed.count <= MAX_MOVES);
    for (int i = 0; i < turn->allowed.count; i++)
        MUST(is_legal(&game->board, turn->allowed.moves[i]));
    thinker->turns++;
    thinker->answer(
        &(struct move_result){.move = turn->allowed.count ? turn->allowed.moves[0] : (struct move){0}});
}

void timed_player_release(struct timed_player *thinker)
{
    (void)thinker;
}

void timed_player_finish(struct timed_player *thinker)
{
    (void)thinker;
}

void timed_player_stop(struct timed_player *thinker)
{
    (void)thinker;
}

bool timed_player_end(struct timed_player *thinker)
{
    return thinker;
}

static void check_answers(char *said, size_t length)
{
    int answers = 0;
    for (char *line = said, *next; line < said + length; line = next) {
        MUST((next = cut_at(line, said + length - line, '\n')));
        for (const char *c = line; c < next - 1; c++)
            MUST(*c >= ' ' && *c <= '~');
        line[strcspn(line, " ")] = '\0';
        MUST(choice_index("id|option|uciok|readyok|info|bestmove", line) >= 0);
        answers += !strcmp(line, "bestmove");
    }
    MUST(answers == stand_in.turns);
}

static void hear_gui(const char *bytes, size_t length)
{
    if (!feed_stdin(bytes, length, NULL))
        return;
    char *said;
    size_t said_length;
    FILE *real = stdout;
    struct error err = {0};
    MUST((stdout = open_memstream(&said, &said_length)));
    MUST(uci_serve(&(struct player){.name = "stand-in"}, 0, &err) || says_why(&err));
    fclose(stdout);
    stdout = real;
    check_answers(said, said_length);
    free(said);
}

void fuzz(char *bytes, size_t length)
{
    hear_gui(bytes, length);
    hear_engine(bytes, length);
}
