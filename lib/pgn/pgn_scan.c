#include "pgn/pgn_scan.h"

#include <string.h>

#include "base/memory.h"
#include "base/parallel_map.h"

enum { BATCH_BYTES = 32 << 10, BATCH_GAMES = 64, BROKEN_SHOWN = 10 };

struct batch {
    struct pgn_text texts[BATCH_GAMES];
    int count;
    struct str bytes; /* of the texts, end to end */
    struct pgn_game game;

    struct str made;
    long made_count;
    struct str faults; /* a NUL-terminated message for each broken game */
    bool readable;     /* some game has tags or legal moves */
};

struct scanner {
    struct filter *filter;
    const struct pgn_scan *scan;
    struct batch *batches;

    struct pgn_reader reader;
    struct error err;
    long taken, left_out, variants;

    long broken; /* these two belong to the thread that writes */
    bool readable;
};

static bool next_in_files(struct scanner *scanner, struct pgn_text *text)
{
    struct pgn_reader *reader = &scanner->reader;
    while (!scanner->err.failed) {
        if (reader->input && pgn_next(reader, text, &scanner->err))
            return true;
        pgn_reader_free(reader);
        *reader = (struct pgn_reader){.filter = scanner->filter};
        if (scanner->err.failed || !(reader->input = filter_next_input(scanner->filter, &scanner->err)))
            break;
    }
    return false;
}

static bool next_chosen(struct scanner *scanner, struct pgn_text *text)
{
    const struct pgn_filter *choice = &scanner->scan->choice;
    while ((!choice->max_games || scanner->taken < choice->max_games) && next_in_files(scanner, text)) {
        scanner->filter->read++;
        if (!pgn_is_standard(text)) {
            scanner->variants++;
        } else if (!pgn_filter_accepts(choice, text)) {
            scanner->left_out++;
        } else {
            scanner->taken++;
            return true;
        }
    }
    return false;
}

static bool read_batch(void *context, int slot)
{
    struct scanner *scanner = context;
    struct batch *batch = &scanner->batches[slot];
    str_clear(&batch->bytes);
    for (batch->count = 0; batch->count < BATCH_GAMES && batch->bytes.length < BATCH_BYTES; batch->count++) {
        struct pgn_text *text = &batch->texts[batch->count];
        if (!next_chosen(scanner, text))
            break;
        str_append(&batch->bytes, text->bytes, text->length);
    }
    return batch->count > 0;
}

static void play_batch(void *context, int slot, int worker)
{
    (void)worker;
    const struct scanner *scanner = context;
    const struct pgn_scan *scan = scanner->scan;
    struct batch *batch = &scanner->batches[slot];
    str_clear(&batch->made);
    str_clear(&batch->faults);
    batch->made_count = 0;
    const char *bytes = batch->bytes.data;
    struct error err = {0};
    for (struct pgn_text *text = batch->texts; text < batch->texts + batch->count; text++) {
        text->bytes = bytes;
        bytes += text->length;
        bool played = pgn_play(text, &batch->game, &err);
        batch->readable = batch->readable || text->movetext || (played && batch->game.length);
        if (played && (!scan->clocked || pgn_check_clocks(&batch->game, &err))) {
            batch->made_count += scan->visit(scan->context, &batch->game, &batch->made);
            continue;
        }
        str_puts(&batch->faults, err.message);
        str_putc(&batch->faults, '\0');
        if (scan->strict)
            break;
    }
}

static bool collect_batch(void *context, int slot)
{
    struct scanner *scanner = context;
    const struct pgn_scan *scan = scanner->scan;
    const struct batch *batch = &scanner->batches[slot];
    scan->collect(scan->context, &batch->made, batch->made_count);
    scanner->readable = scanner->readable || batch->readable;
    const char *end = batch->faults.data + batch->faults.length;
    for (const char *fault = batch->faults.data; fault < end; fault += strlen(fault) + 1) {
        if (scan->strict)
            die("%s", fault);
        if (++scanner->broken <= BROKEN_SHOWN)
            note("%s; game skipped", fault);
    }
    return true;
}

static void give_counts(const struct scanner *scanner)
{
    struct filter *filter = scanner->filter;
    filter->skipped = scanner->broken + scanner->variants + scanner->left_out;
    if (filter->skipped)
        note("games skipped: %ld broken, %ld not standard chess, %ld left out by the options",
             scanner->broken, scanner->variants, scanner->left_out);
    emit_open(&filter->facts, "games", '{');
    emit_long(&filter->facts, "used", scanner->taken - scanner->broken);
    emit_long(&filter->facts, "broken", scanner->broken);
    emit_long(&filter->facts, "variants", scanner->variants);
    emit_long(&filter->facts, "left_out", scanner->left_out);
    emit_close(&filter->facts, '}');
}

void pgn_scan_run(struct filter *filter, const struct pgn_scan *scan)
{
    int slots = 2 * scan->jobs;
    struct scanner scanner = {
        .filter = filter, .scan = scan, .batches = xcalloc(slots, sizeof(struct batch))};
    parallel_map_run(
        &(struct parallel_map){scan->jobs, slots, &scanner, read_batch, play_batch, collect_batch});
    if (scanner.err.failed)
        die("%s", scanner.err.message);
    if (filter->read && scanner.taken == filter->read && !scanner.readable)
        die("no games: the input must be PGN, plain or zstd");
    if (scanner.taken && scanner.broken == scanner.taken)
        die("every game is broken");
    give_counts(&scanner);

    for (struct batch *batch = scanner.batches; batch < scanner.batches + slots; batch++) {
        str_free(&batch->bytes);
        str_free(&batch->made);
        str_free(&batch->faults);
        pgn_game_free(&batch->game);
    }
    free(scanner.batches);
    pgn_reader_free(&scanner.reader);
}
