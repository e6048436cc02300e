#include "arena/tournament.h"

#include <math.h>

#include "arena/arena_log.h"
#include "arena/ratings.h"
#include "base/hash.h"
#include "base/memory.h"
#include "game/game_writer.h"

struct table {
    const struct live_game *bout; /* NULL while it is free */
    struct match *series;
    int round;
    struct scheduled_game scheduled;
    double price, charged[2]; /* expected; and so far, by colour */
};

struct tournament {
    const struct tournament_settings *settings;
    struct roster *field;
    struct pairing pairing;
    struct arena_log log;
    struct budget *purse;
    struct book book;
    struct table *tables;
    long begun, running;
    bool stuck; /* nothing can be paired until a game ends */
    struct progress progress;
    struct error *err;
};

static struct roster_entry *seat_of(const struct tournament *t, const struct entrant *entrant)
{
    return &t->field->seats[entrant - t->field->entrants];
}

static struct scheduled_game fixture_of(const struct tournament *t, const struct match *series, int round)
{
    return (struct scheduled_game){seat_of(t, series->first)->player,
                                   seat_of(t, series->second)->player,
                                   &t->book.openings[round / 2 % t->book.count],
                                   round % 2,
                                   round / 2,
                                   (int)t->settings->max_plies,
                                   .in_arena = true};
}

static struct table *table_of(const struct tournament *t, const struct live_game *bout)
{
    struct table *table = t->tables;
    while (table->bout != bout)
        table++;
    return table;
}

/* What is left once the games under way have cost what they are expected to. */
static double uncommitted(struct tournament *t)
{
    double dollars = budget_funds(t->purse).left;
    for (const struct table *table = t->tables; table < t->tables + t->settings->concurrency; table++)
        if (table->bout)
            dollars -= fmax(0, table->price - table->charged[WHITE] - table->charged[BLACK]);
    return dollars;
}

static bool has_enough_games(const struct tournament *t)
{
    long most = t->settings->max_games;
    return most && (long)t->log.standings.game_count + t->running >= most;
}

static bool arrange(void *context, struct live_game *bout)
{
    struct tournament *t = context;
    for (int i = 0; i < t->field->count; i++)
        t->field->entrants[i].withdrawn = player_is_dropped(t->field->seats[i].player);
    struct match *series =
        t->stuck || has_enough_games(t) ? NULL : pairing_choose(&t->pairing, uncommitted(t));
    if ((t->stuck = !series))
        return false;
    struct table *table = table_of(t, NULL);
    *table = (struct table){bout, series, series->next, fixture_of(t, series, series->next),
                            .price = match_price(series)};
    match_take(series, table->round);
    bout->players[table->scheduled.color] = seat_of(t, series->first)->player;
    bout->players[!table->scheduled.color] = seat_of(t, series->second)->player;
    bout->opening = table->scheduled.opening;
    bout->number = t->begun++;
    bout->key = hash_string(0, scheduled_game_id(&table->scheduled).hex);
    t->running++;
    return true;
}

static struct roster_entry *seat_with(const struct tournament *t, const struct table *table, enum color color)
{
    return seat_of(t, color == table->scheduled.color ? table->series->first : table->series->second);
}

static void answered(void *context, struct live_game *bout, const struct request *request)
{
    struct tournament *t = context;
    struct table *table = table_of(t, bout);
    enum color mover = request->board.turn;
    game_writer_note(&table->scheduled, bout, request);
    table->charged[mover] += request->reply.api_cost.charged;
    seat_with(t, table, mover)->out_of_money |= request->reply.api_failure.for_money;
}

static void score(struct tournament *t, const struct game_result *game)
{
    struct match *series = pairing_find(&t->pairing, game);
    if (series)
        match_score(series, game);
    ratings_advance(game);
}

/* What the pairing goes by. */
static void appraise(struct tournament *t)
{
    struct fitted_rating *fitted = t->settings->system == SYSTEM_MLE ? ratings_fit(&t->log.standings) : NULL;
    for (struct entrant *e = t->field->entrants; e < t->field->entrants + t->field->count; e++)
        e->rating = fitted ? fitted[e->contestant->index].rating : e->contestant->glicko.rating;
    free(fitted);
    roster_set_prices(t->field);
}

static bool finished(void *context, struct live_game *bout, struct error *err)
{
    struct tournament *t = context;
    struct table *table = table_of(t, bout);
    const struct standings *standings = &t->log.standings;
    struct str record = {0};
    game_writer_write(&table->scheduled, bout, &record);
    bool ok = game_log_append(&t->log.log, record.data, err), aborted = *bout->result == '*';
    str_free(&record);
    if (aborted)
        match_release(table->series, table->round);
    else if (ok)
        score(t, &standings->games[standings->game_count - 1]);
    for (enum color color = WHITE; color <= BLACK && !aborted; color++) {
        struct roster_entry *seat = seat_with(t, table, color);
        seat->charged += table->charged[color], seat->charged_games++;
    }
    appraise(t);
    table->bout = NULL;
    t->running--;
    t->stuck = false;
    progress_show(&t->progress, t->begun - t->running, 0);
    return ok;
}

/* Whatever else a game depends on is in its id, so that players may come and go. */
static bool open_annals(struct tournament *t, struct error *err)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_long(&settings, "seed", t->settings->shared.seed);
    emit_string(&settings, "openings", book_fingerprint(&t->book).hex);
    emit_long(&settings, "max_plies", t->settings->max_plies);
    emit_close(&settings, '}');
    bool ok = arena_log_open(&t->log, settings.data, err);
    str_free(&settings);
    return ok;
}

/* Brings the ratings and the quotas to where the journal left them. */
static bool catch_up(struct tournament *t, struct error *err)
{
    struct standings *standings = &t->log.standings;
    const char *scale;
    if (!roster_check_roles(t->field, err) ||
        !ratings_choose_scale(standings, t->settings->scale, &scale, err))
        return false;
    ratings_begin(standings, scale);
    for (size_t i = 0; i < standings->game_count; i++)
        score(t, &standings->games[i]);
    for (struct match *s = t->pairing.series; s < t->pairing.series + t->pairing.series_count; s++)
        for (int round = 0; s->games && round < s->rounds; round++) {
            struct scheduled_game scheduled = fixture_of(t, s, round);
            if (game_log_has(&t->log.log, scheduled_game_id(&scheduled).hex))
                match_take(s, round);
        }
    for (struct entrant *e = t->field->entrants; e < t->field->entrants + t->field->count; e++)
        e->games = rated_player_games(e->contestant); /* with those against players that have left */
    appraise(t);
    if (t->log.log.recalled)
        note("%ld games came from the journal", t->log.log.recalled);
    return true;
}

static bool check_pgn(struct tournament *t, struct error *err)
{
    struct pgn_file *pgn = &t->log.log.pgn;
    for (const struct match *s = t->pairing.series; s < t->pairing.series + t->pairing.series_count; s++)
        for (int round = 0; pgn_file_has_unexpected(pgn) && round < s->rounds; round++) {
            struct scheduled_game scheduled = fixture_of(t, s, round);
            pgn_file_expect(pgn, scheduled_game_id(&scheduled).hex);
        }
    return pgn_file_check(pgn, err);
}

static bool prepare(struct tournament *t, struct error *err)
{
    const struct tournament_settings *s = t->settings;
    if (!pgn_file_open(&t->log.log.pgn, err) || !book_read(&t->book, s->openings, (int)s->max_plies, err) ||
        !roster_open(t->field, &t->log.standings, s->dry_run, err))
        return false;
    book_shuffle(&t->book, hash_string(s->shared.seed, "openings"));
    t->log.log.filter->read = t->field->count;
    pairing_begin(&t->pairing);
    return open_annals(t, err) && check_pgn(t, err) && catch_up(t, err);
}

static void forecast(struct tournament *t)
{
    struct str line = {0};
    double total = 0;
    for (int i = 0; i < t->field->count; i++) {
        const struct entrant *e = &t->field->entrants[i];
        long games = pairing_most_games(&t->pairing, e);
        games = t->settings->max_games ? MIN(games, t->settings->max_games) : games;
        total += (double)games * e->price;
        str_clear(&line);
        emit_open(&line, NULL, '{');
        emit_string(&line, "player", t->field->seats[i].player->name);
        emit_bool(&line, "is_anchor", e->anchor);
        emit_long(&line, "most_games", games);
        emit_double(&line, "cost_per_game", e->price);
        emit_double(&line, "expected_cost", (double)games * e->price);
        emit_close(&line, '}');
        str_putc(&line, '\n');
        filter_write_text(t->log.log.filter, line.data, line.length, 1);
        if (roster_entry_is_unpriced(&t->field->seats[i]) && !rated_player_games(e->contestant))
            note("%s has no prompt-price and completion-price, so it is put at $1 a game",
                 t->field->seats[i].player->name);
    }
    note("expect to spend $%.2f if every quota fills; the budget has $%.2f left", total,
         budget_funds(t->purse).left);
    str_free(&line);
}

static void emit_facts(struct tournament *t, struct str *facts)
{
    emit_open(facts, "players", '[');
    for (int i = 0; i < t->field->count; i++) {
        emit_open(facts, NULL, '{');
        player_emit_facts(t->field->seats[i].player, facts);
        emit_close(facts, '}');
    }
    emit_close(facts, ']');
    emit_string(facts, "openings_id", book_fingerprint(&t->book).hex);
    emit_long(facts, "games_played", t->begun);
    emit_long(facts, "games_from_journal", t->log.log.recalled);
}

/* To run out of money is an ordinary end. */
static bool sum_up(struct tournament *t, struct error *err)
{
    bool short_of_money = !has_enough_games(t) && pairing_choose(&t->pairing, INFINITY);
    for (const struct roster_entry *seat = t->field->seats; seat < t->field->seats + t->field->count;
         seat++) {
        short_of_money |= seat->out_of_money;
        if (player_is_dropped(seat->player) && !seat->out_of_money)
            explain_drop(seat->player, err);
    }
    budget_report(t->purse);
    if (short_of_money)
        note("the budget leaves too little for more games; raise --budget to go on");
    return !err->failed;
}

bool tournament_run(const struct tournament_settings *s, struct roster *field, struct filter *filter,
                    struct error *err)
{
    int boards = (int)s->concurrency;
    struct tournament t = {s,
                           field,
                           {s->quotas, field->entrants, .count = field->count},
                           {.log = {filter, {.path = s->pgn}, (int)s->max_plies, .dry_run = s->dry_run}},
                           s->shared.purse,
                           .tables = xcalloc(boards, sizeof *t.tables),
                           .err = err};
    bool ok = prepare(&t, err);
    t.progress = progress_begin("games");
    if (ok && s->dry_run)
        forecast(&t);
    else if (ok)
        ok = game_loop_run(
                 &(struct game_loop){boards, boards, (int)s->max_plies, &t, arrange, answered, finished},
                 err) &&
             pgn_file_write(&t.log.log.pgn, err) && sum_up(&t, err);
    if (ok)
        emit_facts(&t, &filter->facts);
    roster_close(field);
    pairing_free(&t.pairing);
    arena_log_close(&t.log);
    book_free(&t.book);
    free(t.tables);
    return ok;
}
