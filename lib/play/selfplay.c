#include "play/selfplay.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "game/game_log.h"
#include "game/game_writer.h"
#include "players/engine.h"

enum { NO_EVAL = INT_MIN, BOARDS_AN_ENGINE = 16 };

struct evals { /* White's, of the position before each ply */
    int *cp;
    size_t capacity;
};

struct selfplay {
    const struct selfplay_settings *settings;
    struct player *strong;
    struct book book;
    struct game_log log;
    struct selfplay_positions harvest;
    struct progress progress;
    long all_games;
    struct error *err;

    /* Of the level that is being played. */
    struct player *weak;
    int level;
    long first_place, arranged;
    long results[3];     /* the strong side's losses, draws and wins */
    struct evals *evals; /* by game */
};

bool selfplay_read_levels(struct selfplay_settings *settings, const char *list, struct error *err)
{
    for (const char *p = list;;) {
        char *end;
        long first = strtol(p, &end, 10), last = first;
        if (*end == '-' && isdigit((unsigned char)end[1]))
            last = strtol(end + 1, &end, 10);
        if (end == p || first < 0 || last < first || last > TOP_LEVEL || (*end && *end != ','))
            return fail(err, "--levels takes levels from 0 to %d, as in 0-5,10, not '%s'", TOP_LEVEL, list);
        while (first <= last)
            settings->levels[first++] = true;
        if (!*end)
            return true;
        p = end + 1;
    }
}

/* Below the top level Stockfish picks its move at depth 1 + level, however deep it then searches. */
static struct player *open_level(const struct selfplay_settings *s, int level, struct error *err)
{
    char skill[24], hash[24];
    snprintf(skill, sizeof skill, "%d", level);
    snprintf(hash, sizeof hash, "%ld", s->hash_mb);
    const struct engine_settings engine = {
        .depth = level < TOP_LEVEL ? MIN(s->depth, 1 + level) : s->depth,
        .options = {(const char *[]){"Skill Level", skill, "Hash", hash}, 4}};
    struct player *player = engine_player_open(&s->stockfish, engine, 0, (int)s->jobs, err);
    if (player) {
        free(player->name);
        player->name = xformat("%s level %d", engine_player_name(player), level);
    }
    return player;
}

static struct scheduled_game fixture_of(const struct selfplay *self, long game)
{
    return (struct scheduled_game){self->strong, self->weak, self->book.openings,
                                   game % 2,     game / 2,   .max_plies = INT_MAX};
}

static bool arrange(void *context, struct live_game *bout)
{
    struct selfplay *self = context;
    while (!self->err->failed && self->arranged < self->settings->games) {
        struct scheduled_game scheduled = fixture_of(self, self->arranged++);
        double points;
        bout->number = game_log_place(&self->log);
        if (game_log_recall(&self->log, bout->number, scheduled_game_id(&scheduled).hex, &points,
                            self->err)) {
            self->results[(int)(2 * points)]++;
            continue;
        }
        bout->players[scheduled.color] = self->strong;
        bout->players[!scheduled.color] = self->weak;
        bout->opening = scheduled.opening;
        return !self->err->failed;
    }
    return false;
}

static int white_eval(const struct request *request)
{
    const struct reply *reply = &request->reply;
    return !reply->evaluated ? NO_EVAL : request->board.turn == WHITE ? reply->eval_cp : -reply->eval_cp;
}

static void answered(void *context, struct live_game *bout, const struct request *request)
{
    struct selfplay *self = context;
    struct evals *evals = &self->evals[bout->number - self->first_place];
    bool full_strength = self->level == TOP_LEVEL || bout->players[request->board.turn] == self->strong;
    RESERVE(evals->cp, evals->capacity, bout->game.length + 1);
    evals->cp[bout->game.length] = full_strength ? white_eval(request) : NO_EVAL;
}

/* The moves of the weak side that are kept take a search of their own. No round is under way. */
static bool evaluate_rest(struct selfplay *self, const struct live_game *bout, int *cp, struct error *err)
{
    int length = bout->game.length;
    struct request *requests = xcalloc(length, sizeof *requests);
    struct game *so_far = xcalloc(length, sizeof *so_far);
    struct board board = bout->game.start;
    for (int ply = 0; ply < length; make_move(&board, bout->game.plies[ply++].move))
        if (cp[ply] == NO_EVAL && selfplay_positions_keeps(bout->result, board.turn)) {
            so_far[ply] = (struct game){bout->game.start, board, bout->game.plies, .length = ply};
            requests[ply].board = board, requests[ply].game = &so_far[ply];
            player_submit(self->strong, &requests[ply]);
        }
    for (struct request *r; !err->failed && (r = player_collect(self->strong));)
        if (r->reply.status == REPLY_OK)
            cp[r - requests] = white_eval(r);
        else
            error_set(err, "%s: %s", self->strong->name, r->reply.error.message);
    for (int ply = 0; ply < length; ply++) {
        player_cancel(self->strong, &requests[ply]);
        request_free(&requests[ply]);
    }
    free(so_far);
    free(requests);
    return !err->failed;
}

/* A game record, reopened for the two fields that play/selfplay_positions.h reads besides. */
static void write_game(const struct selfplay *self, const struct live_game *bout, const int *cp,
                       struct str *out)
{
    struct scheduled_game scheduled = fixture_of(self, bout->number - self->first_place);
    game_writer_write(&scheduled, bout, out);
    out->length--;
    emit_long(out, "level", self->level);
    emit_open(out, "white_evals_cp", '[');
    for (int ply = 0; ply < bout->game.length; ply++)
        if (cp[ply] == NO_EVAL)
            emit_null(out, NULL);
        else
            emit_long(out, NULL, cp[ply]);
    emit_close(out, ']');
    emit_close(out, '}');
}

static bool finished(void *context, struct live_game *bout, struct error *err)
{
    struct selfplay *self = context;
    struct evals *evals = &self->evals[bout->number - self->first_place];
    if (!evaluate_rest(self, bout, evals->cp, err))
        return false;
    struct str record = {0};
    double points = 0;
    write_game(self, bout, evals->cp, &record);
    bool ok = game_log_add(&self->log, bout->number, record.data, &points, err);
    self->results[(int)(2 * points)]++;
    str_free(&record);
    progress_show(&self->progress, self->log.played,
                  (double)self->log.played / (double)(self->all_games - self->log.recalled));
    return ok;
}

static void report_level(const struct selfplay *self, struct str *facts)
{
    const long *r = self->results;
    note("against level %d, level %d won %ld, drew %ld and lost %ld", self->level, TOP_LEVEL, r[2], r[1],
         r[0]);
    emit_open(facts, NULL, '{');
    emit_long(facts, "level", self->level);
    emit_long(facts, "wins", r[2]);
    emit_long(facts, "draws", r[1]);
    emit_long(facts, "losses", r[0]);
    emit_close(facts, '}');
}

/* A level at a time, since each has processes of its own. */
static bool play_level(struct selfplay *self, int level, struct error *err)
{
    const struct selfplay_settings *s = self->settings;
    if (!(self->weak = open_level(s, level, err)))
        return false;
    self->level = level;
    self->first_place = self->log.played + self->log.recalled;
    self->arranged = self->results[0] = self->results[1] = self->results[2] = 0;
    int boards = (int)MIN(s->games, BOARDS_AN_ENGINE * s->jobs);
    bool ok =
        game_loop_run(&(struct game_loop){boards, boards, INT_MAX, self, arrange, answered, finished}, err);
    if (ok)
        report_level(self, &self->log.filter->facts);
    player_close(self->weak);
    return ok;
}

static bool check_pgn(struct selfplay *self, struct error *err)
{
    const struct selfplay_settings *s = self->settings;
    struct pgn_file *pgn = &self->log.pgn;
    if (!pgn_file_open(pgn, err))
        return false;
    for (int level = 0; level <= TOP_LEVEL && pgn_file_has_unexpected(pgn); level++) {
        if (!s->levels[level])
            continue;
        if (!(self->weak = open_level(s, level, err)))
            return false;
        for (long game = 0; game < s->games; game++) {
            struct scheduled_game scheduled = fixture_of(self, game);
            pgn_file_expect(pgn, scheduled_game_id(&scheduled).hex);
        }
        player_close(self->weak);
    }
    return pgn_file_check(pgn, err);
}

/* The levels and the number of games are left out: a game is the same in any schedule that has it. */
static bool open_ledger(struct selfplay *self, struct error *err)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_long(&settings, "depth", self->settings->depth);
    emit_long(&settings, "hash", self->settings->hash_mb);
    emit_string(&settings, "player_id", self->strong->id.hex);
    emit_close(&settings, '}');
    bool ok = game_log_open(&self->log, settings.data, err);
    str_free(&settings);
    return ok;
}

static bool play_levels(struct selfplay *self, struct error *err)
{
    const struct selfplay_settings *s = self->settings;
    struct filter *filter = self->log.filter;
    for (int level = 0; level <= TOP_LEVEL; level++)
        self->all_games += s->levels[level] * s->games;
    emit_open(&filter->facts, "levels", '[');
    for (int level = 0; level <= TOP_LEVEL; level++)
        if (s->levels[level] && !play_level(self, level, err))
            return false;
    emit_close(&filter->facts, ']');
    player_emit_facts(self->strong, &filter->facts);
    emit_long(&filter->facts, "repeats", self->harvest.repeats);
    game_log_report(&self->log);
    note("left out %ld repeats of a position and its move", self->harvest.repeats);
    filter->read = self->all_games;
    return pgn_file_write(&self->log.pgn, err);
}

bool selfplay_run(const struct selfplay_settings *s, struct filter *filter, struct error *err)
{
    struct selfplay self = {s, .harvest.filter = filter, .progress = progress_begin("games"), .err = err,
                            .evals = xcalloc(s->games, sizeof *self.evals)};
    self.log = (struct game_log){
        filter, {.path = s->pgn}, INT_MAX, .write = selfplay_positions_add_game, .context = &self.harvest};
    book_add_start(&self.book);
    bool ok = (self.strong = open_level(s, TOP_LEVEL, err)) && check_pgn(&self, err) &&
              open_ledger(&self, err) && play_levels(&self, err);
    for (long i = 0; i < s->games; i++)
        free(self.evals[i].cp);
    free(self.evals);
    player_close(self.strong);
    game_log_close(&self.log);
    selfplay_positions_free(&self.harvest);
    book_free(&self.book);
    return ok;
}
