#include "play/selfplay.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/memory.h"
#include "chess/notation.h"
#include "game/game_log.h"
#include "game/game_writer.h"
#include "players/engine.h"

enum { NO_EVAL = INT_MIN, GAMES_PER_ENGINE = 16 };

/* One game's evaluations: centipawns from White's side, for the position before each ply. */
struct evals {
    int *cp;
    size_t capacity;
};

struct selfplay {
    const struct selfplay_settings *settings;
    struct player *strong;
    struct book book;
    struct game_log log;
    struct selfplay_positions positions;
    struct progress progress;
    long all_games;
    struct error *err;

    /* For the level that is being played. */
    struct player *weak;
    int level;
    long first_place, next_index;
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

/* Below the top level, Stockfish picks its move at depth 1 + level however deep it then searches, so the
 * search stops at that depth. */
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

static struct scheduled_game schedule_game(const struct selfplay *self, long game)
{
    return (struct scheduled_game){self->strong, self->weak, self->book.openings,
                                   game % 2,     game / 2,   .max_plies = INT_MAX};
}

static bool next_game(void *context, struct live_game *live)
{
    struct selfplay *self = context;
    while (!self->err->failed && self->next_index < self->settings->games) {
        struct scheduled_game scheduled = schedule_game(self, self->next_index++);
        double points;
        live->number = game_log_place(&self->log);
        if (game_log_recall(&self->log, live->number, scheduled_game_id(&scheduled).hex, &points,
                            self->err)) {
            self->results[(int)(2 * points)]++;
            continue;
        }
        live->players[scheduled.color] = self->strong;
        live->players[!scheduled.color] = self->weak;
        live->opening = scheduled.opening;
        return !self->err->failed;
    }
    return false;
}

static int white_eval(const struct request *request)
{
    const struct reply *reply = &request->reply;
    return !reply->evaluated ? NO_EVAL : request->board.turn == WHITE ? reply->eval_cp : -reply->eval_cp;
}

/* Keeps only full-strength evaluations. evaluate_weak_side fills in the others that are needed. */
static void on_reply(void *context, struct live_game *live, const struct request *request)
{
    struct selfplay *self = context;
    struct evals *evals = &self->evals[live->number - self->first_place];
    bool full_strength = self->level == TOP_LEVEL || live->players[request->board.turn] == self->strong;
    RESERVE(evals->cp, evals->capacity, live->game.length + 1);
    evals->cp[live->game.length] = full_strength ? white_eval(request) : NO_EVAL;
}

/* Searches at full strength each position in which a move of the weak side is kept. This runs between rounds,
 * so the strong player has no other requests outstanding. */
static bool evaluate_weak_side(struct selfplay *self, const struct live_game *live, int *cp,
                               struct error *err)
{
    int length = live->game.length;
    struct request *requests = xcalloc(length, sizeof *requests);
    struct game *prefixes = xcalloc(length, sizeof *prefixes);
    struct board board = live->game.start;
    for (int ply = 0; ply < length; make_move(&board, live->game.plies[ply++].move))
        if (cp[ply] == NO_EVAL && selfplay_positions_keeps(live->result, board.turn)) {
            prefixes[ply] = (struct game){live->game.start, board, live->game.plies, .length = ply};
            requests[ply].board = board, requests[ply].game = &prefixes[ply];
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
    free(prefixes);
    free(requests);
    return !err->failed;
}

/* Writes the game's record, and then reopens the JSON object to add the two fields that
 * play/selfplay_positions.h needs. */
static void write_game(const struct selfplay *self, const struct live_game *live, const int *cp,
                       struct str *out)
{
    struct scheduled_game scheduled = schedule_game(self, live->number - self->first_place);
    game_writer_write(&scheduled, live, out);
    out->length--;
    emit_long(out, "level", self->level);
    emit_open(out, "white_evals_cp", '[');
    for (int ply = 0; ply < live->game.length; ply++)
        if (cp[ply] == NO_EVAL)
            emit_null(out, NULL);
        else
            emit_long(out, NULL, cp[ply]);
    emit_close(out, ']');
    emit_close(out, '}');
}

static bool on_game_end(void *context, struct live_game *live, struct error *err)
{
    struct selfplay *self = context;
    struct evals *evals = &self->evals[live->number - self->first_place];
    if (!evaluate_weak_side(self, live, evals->cp, err))
        return false;
    struct str record = {0};
    double points = 0;
    write_game(self, live, evals->cp, &record);
    bool ok = game_log_add(&self->log, live->number, record.data, &points, err);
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

/* Levels are played one at a time, because each needs its own engine processes. */
static bool play_level(struct selfplay *self, int level, struct error *err)
{
    const struct selfplay_settings *s = self->settings;
    if (!(self->weak = open_level(s, level, err)))
        return false;
    self->level = level;
    self->first_place = self->log.played + self->log.recalled;
    self->next_index = self->results[0] = self->results[1] = self->results[2] = 0;
    int concurrency = (int)MIN(s->games, GAMES_PER_ENGINE * s->jobs);
    bool ok = game_loop_run(
        &(struct game_loop){concurrency, concurrency, INT_MAX, self, next_game, on_reply, on_game_end}, err);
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
            struct scheduled_game scheduled = schedule_game(self, game);
            pgn_file_expect(pgn, scheduled_game_id(&scheduled).hex);
        }
        player_close(self->weak);
    }
    return pgn_file_check(pgn, err);
}

/* The journal's settings leave out the levels and the number of games, so that a rerun can add more of
 * either. */
static bool open_log(struct selfplay *self, struct error *err)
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
    emit_long(&filter->facts, "repeats", self->positions.repeats);
    game_log_report(&self->log);
    note("left out %ld repeats of a position and its move", self->positions.repeats);
    filter->read = self->all_games;
    return pgn_file_write(&self->log.pgn, err);
}

bool selfplay_run(const struct selfplay_settings *s, struct filter *filter, struct error *err)
{
    struct selfplay self = {s, .positions.filter = filter, .progress = progress_begin("games"), .err = err,
                            .evals = xcalloc(s->games, sizeof *self.evals)};
    self.log = (struct game_log){
        filter, {.path = s->pgn}, INT_MAX, .write = selfplay_positions_add_game, .context = &self.positions};
    book_add_start(&self.book);
    bool ok = (self.strong = open_level(s, TOP_LEVEL, err)) && check_pgn(&self, err) &&
              open_log(&self, err) && play_levels(&self, err);
    for (long i = 0; i < s->games; i++)
        free(self.evals[i].cp);
    free(self.evals);
    player_close(self.strong);
    game_log_close(&self.log);
    selfplay_positions_free(&self.positions);
    book_free(&self.book);
    return ok;
}
