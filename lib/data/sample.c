#include "data/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "chess/move_history.h"
#include "chess/notation.h"

/* What the records of one game share. */
struct source {
    const struct pgn_game *game;
    bool history;
    char id[17];
    int ratings[2];
    struct pgn_value time_control;
};

/* All that a position's record is made of. It outlives its game, so that only a winner's need be written. */
struct moment {
    struct board board;
    struct move played;
    struct move_history recent; /* unknown unless it was asked for */
    char game_id[17];
    bool has_eval;
    int eval, ratings[2];
    const char *result;
    char time_control[];
};

static struct source source_of(const struct pgn_game *game, bool history)
{
    const struct pgn_text *text = game->text;
    struct source source = {game,
                            history,
                            "",
                            {pgn_rating(text, WHITE), pgn_rating(text, BLACK)},
                            pgn_tag(text, TAG_TIME_CONTROL)};
    snprintf(source.id, sizeof source.id, "%016" PRIx64, pgn_game_id(game));
    return source;
}

/* The caller frees it. */
static struct moment *moment_of(const struct source *source, int index)
{
    const struct pgn_game *game = source->game;
    size_t text_size = strlen(source->time_control.text) + 1;
    struct moment *moment = xrealloc(NULL, 1, sizeof *moment + text_size);
    *moment = (struct moment){game->plies[index].board, game->plies[index].move, .result = game->result};
    memcpy(moment->game_id, source->id, sizeof source->id);
    memcpy(moment->ratings, source->ratings, sizeof source->ratings);
    memcpy(moment->time_control, source->time_control.text, text_size);
    moment->recent.unknown = !source->history;
    for (int ply = MAX(0, index - HISTORY_PLIES); source->history && ply < index; ply++)
        move_history_add(&moment->recent, game->plies[ply].move);
    moment->has_eval = index > 0 && pgn_white_eval(game, index - 1, &moment->eval);
    return moment;
}

static void emit_rating(struct str *out, const char *key, int rating)
{
    if (rating)
        emit_long(out, key, rating);
    else
        emit_null(out, key);
}

static void emit_position(struct str *out, const struct moment *moment)
{
    const struct board *board = &moment->board;
    char id[32];
    snprintf(id, sizeof id, "%s-%d", moment->game_id, board_ply(board));
    emit_open(out, NULL, '{');
    emit_string(out, "position_id", id);
    emit_string(out, "fen", fen_of(board).text);
    emit_string(out, "game_id", moment->game_id);
    emit_long(out, "ply", board_ply(board));
    emit_string(out, "phase", phase_name(board_phase(board)));
    emit_string(out, "played", uci_of(moment->played).text);
    emit_rating(out, "white_rating", moment->ratings[WHITE]);
    emit_rating(out, "black_rating", moment->ratings[BLACK]);
    emit_string(out, "time_control", *moment->time_control ? moment->time_control : NULL);
    emit_string(out, "result", moment->result);
    if (moment->has_eval)
        emit_long(out, "white_eval_cp", moment->eval);
    if (!moment->recent.unknown)
        move_history_emit(&moment->recent, out);
    emit_close(out, '}');
    str_putc(out, '\n');
}

struct listing {
    struct filter *filter;
    bool history;
};

static long emit_all(void *context, const struct pgn_game *game, struct str *out)
{
    const struct listing *listing = context;
    struct source source = source_of(game, listing->history);
    long count = 0;
    for (int i = 0; i < game->length; i++)
        if (!is_null_move(game->plies[i].move)) {
            struct moment *moment = moment_of(&source, i);
            emit_position(out, moment);
            free(moment);
            count++;
        }
    return count;
}

static void write_made(void *context, const struct str *made, long count)
{
    const struct listing *listing = context;
    filter_write_text(listing->filter, made->data, made->length, count);
}

void write_all_positions(struct filter *filter, struct pgn_scan scan, bool history)
{
    scan.context = &(struct listing){filter, history};
    scan.visit = emit_all;
    scan.collect = write_made;
    pgn_scan_run(filter, &scan);
}

struct entry {
    uint64_t priority;
    long order; /* the ply in its game, then the place in the input: of equal tickets, the first stays */
    enum phase phase;
    struct moment *moment;
};

struct pool {
    const struct sample_settings *plan;
    uint64_t seed;
    struct entry *entries;
    size_t count, capacity;
    long entered;

    /* Tickets above these have lost already. They only fall, so a thread that reads an old one merely offers
     * an entry that is then refused. */
    _Atomic uint64_t cutoffs[PHASE_COUNT];
};

static bool can_win(const struct pool *pool, const struct entry *entry)
{
    return entry->priority <= pool->cutoffs[entry->phase];
}

static int by_priority(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* Sorts the entries and keeps one for each position. Returns how many that is. */
static size_t sort_distinct(struct entry *entries, size_t count)
{
    size_t kept = 0;
    if (count)
        qsort(entries, count, sizeof *entries, by_priority);
    for (size_t i = 0; i < count; i++)
        if (kept && entries[i].priority == entries[kept - 1].priority)
            free(entries[i].moment);
        else
            entries[kept++] = entries[i];
    return kept;
}

/* Deals the places to the phases in turn, beginning with `first`, while they have entries to fill them. */
static void deal(const struct entry *entries, size_t count, long places, enum phase first,
                 long quotas[PHASE_COUNT])
{
    long supply[PHASE_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        supply[entries[i].phase]++;
    memset(quotas, 0, PHASE_COUNT * sizeof *quotas);
    places = MIN(places, (long)count);
    for (int phase = first; places; phase = (phase + 1) % PHASE_COUNT)
        if (quotas[phase] < supply[phase]) {
            quotas[phase]++;
            places--;
        }
}

/* Lists the positions of a game that may be drawn. Returns 0 if none of them can win, as is soon usual. */
static size_t list_entries(const struct pool *pool, const struct pgn_game *game, struct entry *entries)
{
    size_t count = 0;
    bool hopeful = false;
    for (int i = 0; i < game->length; i++) {
        const struct board *board = &game->plies[i].board;
        if (board_ply(board) < pool->plan->minimum_ply || is_null_move(game->plies[i].move) ||
            automatic_draw(board) != NOT_ENDED)
            continue;
        entries[count] = (struct entry){hash_mix(pool->seed, board_key(board)), i, board_phase(board), NULL};
        hopeful |= can_win(pool, &entries[count++]);
    }
    return hopeful ? count : 0;
}

static bool has_priority(const struct entry *entries, size_t count, uint64_t priority)
{
    while (count > 0 && entries[count - 1].priority != priority)
        count--;
    return count > 0;
}

/* Keeps the first entry of each position. A ticket's low bits show at once that nearly all are new. */
static size_t drop_repeats(struct entry *entries, size_t count)
{
    bool seen[2048] = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool *mark = &seen[entries[i].priority % LENGTH(seen)];
        if (!*mark || !has_priority(entries, kept, entries[i].priority))
            entries[kept++] = entries[i];
        *mark = true;
    }
    return kept;
}

/* Sorts the few entries that can still win, and returns how many they are. */
static size_t sort_hopeful(const struct pool *pool, struct entry *entries, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (can_win(pool, &entries[i]))
            entries[kept++] = entries[i];
    return sort_distinct(entries, kept);
}

/* Appends the game's winners to `out`, as an array of entries. */
static long offer_entries(void *context, const struct pgn_game *game, struct str *out)
{
    const struct pool *pool = context;
    struct entry *entries = xrealloc(NULL, game->length + 1, sizeof *entries);
    size_t count = drop_repeats(entries, list_entries(pool, game, entries));
    long offered = 0, quotas[PHASE_COUNT];
    if (count) {
        struct source source = source_of(game, pool->plan->history);
        deal(entries, count, pool->plan->max_per_game, hash_string(pool->seed, source.id) % PHASE_COUNT,
             quotas);
        count = sort_hopeful(pool, entries, count);
        for (struct entry *entry = entries; entry < entries + count; entry++) {
            if (quotas[entry->phase]-- <= 0 || !can_win(pool, entry))
                continue;
            entry->moment = moment_of(&source, entry->order);
            str_append(out, entry, sizeof *entry);
            offered++;
        }
    }
    free(entries);
    return offered;
}

static void drop_losers(struct pool *pool)
{
    long quotas[PHASE_COUNT];
    size_t count = sort_distinct(pool->entries, pool->count);
    deal(pool->entries, count, pool->plan->count, OPENING, quotas);
    pool->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct entry entry = pool->entries[i];
        if (quotas[entry.phase]-- > 0) {
            pool->entries[pool->count++] = entry;
            continue;
        }
        if (can_win(pool, &entry))
            pool->cutoffs[entry.phase] = entry.priority;
        free(entry.moment);
    }
}

static void enter_offers(void *context, const struct str *offers, long count)
{
    struct pool *pool = context;
    for (long i = 0; i < count; i++) {
        struct entry entry;
        memcpy(&entry, offers->data + i * sizeof entry, sizeof entry);
        if (!can_win(pool, &entry)) {
            free(entry.moment);
            continue;
        }
        entry.order = pool->entered++;
        RESERVE(pool->entries, pool->capacity, pool->count + 1);
        pool->entries[pool->count++] = entry;
        if ((long)pool->count == 2 * pool->plan->count)
            drop_losers(pool);
    }
}

void write_sample(struct filter *filter, struct pgn_scan scan, const struct sample_settings *plan)
{
    struct pool pool = {plan, hash_string(plan->seed, "sample"),
                        .cutoffs = {UINT64_MAX, UINT64_MAX, UINT64_MAX}};
    scan.context = &pool;
    scan.visit = offer_entries;
    scan.collect = enter_offers;
    pgn_scan_run(filter, &scan);
    drop_losers(&pool);
    if ((long)pool.count < plan->count)
        note("found only %zu of the %ld positions asked for; use more games, or raise --max-per-game",
             pool.count, plan->count);

    /* New tickets shuffle the phases together, so that the head of a sample is a fair sample too. */
    for (size_t i = 0; i < pool.count; i++)
        pool.entries[i].priority = hash_mix(pool.seed, pool.entries[i].priority);
    pool.count = sort_distinct(pool.entries, pool.count);
    struct str line = {0};
    for (size_t i = 0; i < pool.count; i++) {
        str_clear(&line);
        emit_position(&line, pool.entries[i].moment);
        filter_write_text(filter, line.data, line.length, 1);
        free(pool.entries[i].moment);
    }
    str_free(&line);
    free(pool.entries);
}
