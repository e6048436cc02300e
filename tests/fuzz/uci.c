/* Fuzzes both sides of UCI. The input's lines are read as an engine's output, and as a GUI's commands. */
#include <stdio.h>

#include "base/options.h"
#include "engine/uci.h"
#include "fuzz.h"
#include "play/timed_player.h"
#include "play/uci_server.h"
#include "tree/engine_priors.h"

/* ---- An engine's output must give distinct moves, best first, and setting an option must send one line ----
 * These stubs replace lib/engine/process.c. The fake engine prints the input's lines whatever it is sent. */

static struct process {
    const char *at, *end;
    struct str line;
    int lines_sent;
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
        process->lines_sent++;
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

static void check_priors(const struct engine_priors *priors)
{
    for (const struct move_prior *p = priors->moves; p < priors->moves + priors->count; p++) {
        MUST(is_legal(priors->board, p->move) && p->prior >= 0 && isfinite(p->prior));
        MUST(p->wdl.win >= 0 && p->wdl.loss >= 0 && p->wdl.win + p->wdl.loss < 1.001F);
        for (const struct move_prior *better = priors->moves; better < p; better++)
            MUST(better->prior >= p->prior && !same_move(better->move, p->move));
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
        check_priors(&priors);
}

static void fuzz_engine_output(const char *bytes, size_t length)
{
    struct error err = {0};
    script = (struct process){.at = bytes, .end = bytes + length};
    struct uci *uci = uci_start("stand-in", 1, &err);
    if (!uci)
        return MUST(has_message(&err));
    const char *value = memrchr(bytes, '=', length), *searching = script.at;
    script.lines_sent = 0;
    bool set = uci_set(uci, "Hash", value ? value + 1 : "1", &err);
    MUST(script.lines_sent == set);

    void (*listeners[])(void *, char *) = {NULL, engine_priors_read_multipv, engine_priors_read_lc0};
    for (int i = 0; i < LENGTH(listeners); i++) {
        script.at = searching;
        search_with(uci, listeners[i], length % 2 ? 1000 : 0);
    }
    uci_end(uci);
}

/* ---- A GUI's commands must give legal move requests, and exactly one bestmove for each request ----
 * These stubs replace lib/play/timed_player.c. The fake player answers at once, without a thread. */

static struct timed_player {
    struct move_listener listener;
    int requests;
} stub;

struct timed_player *timed_player_start(struct player *player, long seed, struct move_listener listener)
{
    (void)player, (void)seed;
    stub = (struct timed_player){listener, 0};
    return &stub;
}

void timed_player_begin(struct timed_player *timed, const struct game *game,
                        const struct move_request *request)
{
    MUST(request->time.target >= 0 && request->time.target <= request->time.limit);
    MUST(request->nodes >= 0 && request->allowed.count <= MAX_MOVES);
    for (int i = 0; i < request->allowed.count; i++)
        MUST(is_legal(&game->board, request->allowed.moves[i]));
    timed->requests++;
    timed->listener.answer(
        timed->listener.context,
        &(struct move_result){.move = request->allowed.count ? request->allowed.moves[0] : (struct move){0}});
}

void timed_player_release(struct timed_player *timed)
{
    (void)timed;
}

void timed_player_finish(struct timed_player *timed)
{
    (void)timed;
}

void timed_player_stop(struct timed_player *timed)
{
    (void)timed;
}

bool timed_player_end(struct timed_player *timed)
{
    return timed;
}

static void check_answers(char *output, size_t length)
{
    int answers = 0;
    for (char *line = output, *next; line < output + length; line = next) {
        MUST((next = cut_at(line, output + length - line, '\n')));
        for (const char *c = line; c < next - 1; c++)
            MUST(*c >= ' ' && *c <= '~');
        line[strcspn(line, " ")] = '\0';
        MUST(choice_index("id|option|uciok|readyok|info|bestmove", line) >= 0);
        answers += !strcmp(line, "bestmove");
    }
    MUST(answers == stub.requests);
}

static void fuzz_gui_commands(const char *bytes, size_t length)
{
    if (!feed_stdin(bytes, length, NULL))
        return;
    char *output;
    size_t output_length;
    FILE *real = stdout;
    struct error err = {0};
    MUST((stdout = open_memstream(&output, &output_length)));
    struct player player = {.name = "stand-in", .searches = length % 2};
    MUST(uci_serve(&player, &(struct uci_settings){.threads = 1, .is_builtin = true}, &err) ||
         has_message(&err));
    fclose(stdout);
    stdout = real;
    check_answers(output, output_length);
    free(output);
}

void fuzz(char *bytes, size_t length)
{
    fuzz_gui_commands(bytes, length);
    fuzz_engine_output(bytes, length);
}
