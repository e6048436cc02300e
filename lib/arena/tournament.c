#include "arena/tournament.h"

#include <math.h>

#include "arena/arena_log.h"
#include "arena/ratings.h"
#include "base/hash.h"
#include "base/memory.h"
#include "game/game_writer.h"

/* A game in progress. */
struct slot {
    const struct live_game *game; /* NULL while the slot is free */
    struct match *match;
    int round;
    struct scheduled_game scheduled;
    double price;      /* the game's expected cost, in dollars */
    double charged[2]; /* its actual cost so far, by colour */
};

struct tournament {
    const struct tournament_settings *settings;
    struct roster *roster;
    struct pairing pairing;
    struct arena_log log;
    struct budget *budget;
    struct book book;
    struct slot *slots;    /* (concurrency) */
    long started, running; /* games of this run */
    bool waiting;          /* nothing can be paired until a game ends */
    struct progress progress;
    struct error *err;
};

static struct roster_entry *entry_of(const struct tournament *t, const struct entrant *entrant)
{
    return &t->roster->entries[entrant - t->roster->entrants];
}

/* A round's players, opening and colours. Every match takes the shuffled openings in the same order. */
static struct scheduled_game schedule_game(const struct tournament *t, const struct match *match, int round)
{
    return (struct scheduled_game){entry_of(t, match->first)->player,
                                   entry_of(t, match->second)->player,
                                   &t->book.openings[round / 2 % t->book.count],
                                   round % 2,
                                   round / 2,
                                   (int)t->settings->max_plies,
                                   .in_arena = true};
}

/* The slot that holds this game, or a free slot if `game` is NULL. The slot must exist. */
static struct slot *slot_of(const struct tournament *t, const struct live_game *game)
{
    struct slot *slot = t->slots;
    while (slot->game != game)
        slot++;
    return slot;
}

/* The budget that is left, minus what the games in progress are still expected to cost. */
static double uncommitted_dollars(struct tournament *t)
{
    double dollars = budget_funds(t->budget).left;
    for (const struct slot *slot = t->slots; slot < t->slots + t->settings->concurrency; slot++)
        if (slot->game)
            dollars -= fmax(0, slot->price - slot->charged[WHITE] - slot->charged[BLACK]);
    return dollars;
}

static bool has_enough_games(const struct tournament *t)
{
    long max_games = t->settings->max_games;
    return max_games && (long)t->log.standings.game_count + t->running >= max_games;
}

/* The game loop's callback for a new game. Returns false if no game can start now. */
static bool start_next_game(void *context, struct live_game *game)
{
    struct tournament *t = context;
    for (int i = 0; i < t->roster->count; i++)
        t->roster->entrants[i].dropped = player_is_dropped(t->roster->entries[i].player);
    struct match *match =
        t->waiting || has_enough_games(t) ? NULL : pairing_choose(&t->pairing, uncommitted_dollars(t));
    if ((t->waiting = !match))
        return false;
    struct slot *slot = slot_of(t, NULL);
    *slot = (struct slot){game, match, match->next, schedule_game(t, match, match->next),
                          .price = match_price(match)};
    match_claim_round(match, slot->round);
    game->players[slot->scheduled.color] = entry_of(t, match->first)->player;
    game->players[!slot->scheduled.color] = entry_of(t, match->second)->player;
    game->opening = slot->scheduled.opening;
    game->number = t->started++;
    game->key = hash_string(0, scheduled_game_id(&slot->scheduled).hex);
    t->running++;
    return true;
}

static struct roster_entry *entry_playing(const struct tournament *t, const struct slot *slot,
                                          enum color color)
{
    return entry_of(t, color == slot->scheduled.color ? slot->match->first : slot->match->second);
}

static void on_answer(void *context, struct live_game *game, const struct request *request)
{
    struct tournament *t = context;
    struct slot *slot = slot_of(t, game);
    enum color mover = request->board.turn;
    game_writer_add_attempt(&slot->scheduled, game, request);
    slot->charged[mover] += request->reply.api_cost.charged;
    entry_playing(t, slot, mover)->out_of_money |= request->reply.api_failure.over_budget;
}

static void apply_result(struct tournament *t, const struct game_result *game)
{
    struct match *match = pairing_find(&t->pairing, game);
    if (match)
        match_record_result(match, game);
    ratings_update(game);
}

/* Refreshes the ratings and prices that the pairing uses. */
static void update_entrants(struct tournament *t)
{
    struct fitted_rating *fitted = t->settings->system == SYSTEM_MLE ? ratings_fit(&t->log.standings) : NULL;
    for (struct entrant *e = t->roster->entrants; e < t->roster->entrants + t->roster->count; e++)
        e->rating = fitted ? fitted[e->player->index].rating : e->player->glicko.rating;
    free(fitted);
    roster_set_prices(t->roster);
}

static bool on_game_end(void *context, struct live_game *game, struct error *err)
{
    struct tournament *t = context;
    struct slot *slot = slot_of(t, game);
    const struct standings *standings = &t->log.standings;
    struct str record = {0};
    game_writer_write(&slot->scheduled, game, &record);
    bool ok = game_log_append(&t->log.games, record.data, err), aborted = *game->result == '*';
    str_free(&record);
    if (aborted)
        match_abort_round(slot->match, slot->round);
    else if (ok)
        apply_result(t, &standings->games[standings->game_count - 1]);
    for (enum color color = WHITE; color <= BLACK && !aborted; color++) {
        struct roster_entry *entry = entry_playing(t, slot, color);
        entry->charged += slot->charged[color], entry->charged_games++;
    }
    update_entrants(t);
    slot->game = NULL;
    t->running--;
    t->waiting = false;
    progress_show(&t->progress, t->started - t->running, 0);
    return ok;
}

/* The journal's settings hold only what all games share. Everything else that a game depends on is in its id,
 * so players can be added or removed between runs. */
static bool open_log(struct tournament *t, struct error *err)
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

/* Rebuilds the ratings and the pairing's state from the games that the journal replayed. */
static bool restore_from_journal(struct tournament *t, struct error *err)
{
    struct standings *standings = &t->log.standings;
    const char *scale;
    if (!roster_check_roles(t->roster, err) ||
        !ratings_choose_scale(standings, t->settings->scale, &scale, err))
        return false;
    ratings_begin(standings, scale);
    for (size_t i = 0; i < standings->game_count; i++)
        apply_result(t, &standings->games[i]);
    for (struct match *m = t->pairing.matches; m < t->pairing.matches + t->pairing.match_count; m++)
        for (int round = 0; m->games && round < m->rounds; round++) {
            struct scheduled_game scheduled = schedule_game(t, m, round);
            if (game_log_has(&t->log.games, scheduled_game_id(&scheduled).hex))
                match_claim_round(m, round);
        }
    for (struct entrant *e = t->roster->entrants; e < t->roster->entrants + t->roster->count; e++)
        e->games = rated_player_games(e->player); /* including games against former entrants */
    update_entrants(t);
    if (t->log.games.recalled)
        note("%ld games came from the journal", t->log.games.recalled);
    return true;
}

/* The run will replace the --pgn file, so every game already in that file must be one that this arena has
 * played or could play. */
static bool check_pgn(struct tournament *t, struct error *err)
{
    struct pgn_file *pgn = &t->log.games.pgn;
    for (const struct match *m = t->pairing.matches; m < t->pairing.matches + t->pairing.match_count; m++)
        for (int round = 0; pgn_file_has_unexpected(pgn) && round < m->rounds; round++) {
            struct scheduled_game scheduled = schedule_game(t, m, round);
            pgn_file_expect(pgn, scheduled_game_id(&scheduled).hex);
        }
    return pgn_file_check(pgn, err);
}

static bool prepare(struct tournament *t, struct error *err)
{
    const struct tournament_settings *s = t->settings;
    if (!pgn_file_open(&t->log.games.pgn, err) || !book_read(&t->book, s->openings, (int)s->max_plies, err) ||
        !roster_open(t->roster, &t->log.standings, s->dry_run, err))
        return false;
    book_shuffle(&t->book, hash_string(s->shared.seed, "openings"));
    t->log.games.filter->read = t->roster->count;
    pairing_begin(&t->pairing);
    return open_log(t, err) && check_pgn(t, err) && restore_from_journal(t, err);
}

/* For --dry-run: writes each entrant's remaining games and their expected cost. */
static void write_cost_estimates(struct tournament *t)
{
    struct str line = {0};
    double total = 0;
    for (int i = 0; i < t->roster->count; i++) {
        const struct entrant *e = &t->roster->entrants[i];
        long games = pairing_remaining_games(&t->pairing, e);
        games = t->settings->max_games ? MIN(games, t->settings->max_games) : games;
        total += (double)games * e->price;
        str_clear(&line);
        emit_open(&line, NULL, '{');
        emit_string(&line, "player", t->roster->entries[i].player->name);
        emit_bool(&line, "is_anchor", e->anchor);
        emit_long(&line, "most_games", games);
        emit_double(&line, "cost_per_game", e->price);
        emit_double(&line, "expected_cost", (double)games * e->price);
        emit_close(&line, '}');
        str_putc(&line, '\n');
        filter_write_text(t->log.games.filter, line.data, line.length, 1);
        if (roster_entry_is_unpriced(&t->roster->entries[i]) && !rated_player_games(e->player))
            note("%s has no prompt-price and completion-price, so the estimate assumes $1 a game",
                 t->roster->entries[i].player->name);
    }
    note("expect to spend $%.2f if every allowed game is played; the budget has $%.2f left", total,
         budget_funds(t->budget).left);
    str_free(&line);
}

static void emit_facts(struct tournament *t, struct str *facts)
{
    emit_open(facts, "players", '[');
    for (int i = 0; i < t->roster->count; i++) {
        emit_open(facts, NULL, '{');
        player_emit_facts(t->roster->entries[i].player, facts);
        emit_close(facts, '}');
    }
    emit_close(facts, ']');
    emit_string(facts, "openings_id", book_fingerprint(&t->book).hex);
    emit_long(facts, "games_played", t->started);
    emit_long(facts, "games_from_journal", t->log.games.recalled);
}

/* Reports the spending. Fails if a player was dropped, unless the reason was the budget. */
static bool report_outcome(struct tournament *t, struct error *err)
{
    bool short_of_money = !has_enough_games(t) && pairing_choose(&t->pairing, INFINITY);
    for (const struct roster_entry *entry = t->roster->entries; entry < t->roster->entries + t->roster->count;
         entry++) {
        short_of_money |= entry->out_of_money;
        if (player_is_dropped(entry->player) && !entry->out_of_money)
            fail_with_drop_reason(entry->player, err);
    }
    budget_report(t->budget);
    if (short_of_money)
        note("too little of the budget is left for more games; raise --budget to continue");
    return !err->failed;
}

bool tournament_run(const struct tournament_settings *s, struct roster *roster, struct filter *filter,
                    struct error *err)
{
    int concurrency = (int)s->concurrency;
    struct tournament t = {s,
                           roster,
                           {s->quotas, roster->entrants, .count = roster->count},
                           {.games = {filter, {.path = s->pgn}, (int)s->max_plies, .dry_run = s->dry_run}},
                           s->shared.budget,
                           .slots = xcalloc(concurrency, sizeof *t.slots),
                           .err = err};
    bool ok = prepare(&t, err);
    t.progress = progress_begin("games");
    if (ok && s->dry_run)
        write_cost_estimates(&t);
    else if (ok)
        ok = game_loop_run(&(struct game_loop){concurrency, concurrency, (int)s->max_plies, &t,
                                               start_next_game, on_answer, on_game_end},
                           err) &&
             pgn_file_write(&t.log.games.pgn, err) && report_outcome(&t, err);
    if (ok)
        emit_facts(&t, &filter->facts);
    roster_close(roster);
    pairing_free(&t.pairing);
    arena_log_close(&t.log);
    book_free(&t.book);
    free(t.slots);
    return ok;
}
