#include "data/puzzle_sets.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "data/puzzle_reader.h"
#include "data/theme_sample.h"
#include "stream/spool.h"

#define MAIN_THEMES "mateIn1,mateIn2,mateIn3"
#define TWENTY_THEMES                                                                                   \
    "advancedPawn,attraction,backRankMate,capturingDefender,defensiveMove,deflection,discoveredAttack," \
    "doubleCheck,fork,hangingPiece,mateIn1,mateIn2,pin,promotion,queensideAttack,sacrifice,skewer,"     \
    "trappedPiece,xRayAttack,zugzwang"

struct names {
    struct name {
        char *text;
        bool seen;
    } * items;
    size_t count, capacity;
};

struct writer {
    struct filter *filter;
    const struct puzzle_settings *settings;
    struct names wanted, tested; /* the themes to write, and the themes of the test set */
    struct spool *spool;
    struct theme_sample validation, test;
    struct puzzle_entry entry; /* the puzzle last read from the spool */
    struct str fields, records;
    long left_out, puzzles[SPLIT_COUNT], positions[SPLIT_COUNT];
};

static struct name *find_name(const struct names *names, const char *text)
{
    for (size_t i = 0; i < names->count; i++)
        if (!strcmp(names->items[i].text, text))
            return &names->items[i];
    return NULL;
}

static void add_names(struct names *names, const char *list)
{
    char *copy = xstrdup(list), *rest = copy;
    for (char *word; (word = strtok_r(rest, ", ", &rest));)
        if (!find_name(names, word)) {
            RESERVE(names->items, names->capacity, names->count + 1);
            names->items[names->count++] = (struct name){xstrdup(word), false};
        }
    free(copy);
}

static void add_option(struct names *names, const char *option, struct string_list list)
{
    for (int i = 0; i < list.count; i++) {
        if (!list.items[i][strspn(list.items[i], ", ")])
            usage_error("--%s names no theme", option);
        add_names(names, list.items[i]);
    }
}

static void free_names(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].text);
    free(names->items);
}

static bool is_wanted(struct names *wanted, const struct puzzle_entry *entry)
{
    bool found = !wanted->count;
    for (size_t i = 0; i < wanted->count; i++)
        if (puzzle_entry_has_theme(entry, wanted->items[i].text))
            found = wanted->items[i].seen = true;
    return found;
}

static void write_entry(struct writer *writer, const struct puzzle_entry *entry)
{
    str_clear(&writer->records);
    puzzle_entry_render(entry, &writer->fields, &writer->records);
    filter_write_text(writer->filter, writer->records.data, writer->records.length, entry->header.length);
}

static void write_if_wanted(void *context, const struct puzzle_entry *entry)
{
    struct writer *writer = context;
    if (!is_wanted(&writer->wanted, entry)) {
        writer->left_out++;
        return;
    }
    puzzle_entry_begin_fields(entry, &writer->fields);
    write_entry(writer, entry);
}

static void spool_and_sample(void *context, const struct puzzle_entry *entry)
{
    struct writer *writer = context;
    spool_put(writer->spool, &entry->header, &entry->text);
    for (const char *theme = NULL; (theme = puzzle_entry_next_theme(entry, theme));)
        theme_sample_add(&writer->validation, theme, puzzle_entry_id(entry));
}

static bool next_spooled(struct writer *writer)
{
    return spool_next(writer->spool, &writer->entry.header, &writer->entry.text);
}

static bool is_held_out(struct writer *writer)
{
    for (const char *theme = NULL; (theme = puzzle_entry_next_theme(&writer->entry, theme));)
        if (theme_sample_has(&writer->validation, theme, puzzle_entry_id(&writer->entry)))
            return true;
    return false;
}

/* A held-out puzzle is a test candidate for each of its themes, not only for the theme that held it out. */
static void sample_test_set(struct writer *writer)
{
    const struct names *tested = &writer->tested;
    for (spool_rewind(writer->spool); tested->count && next_spooled(writer);) {
        if (!is_held_out(writer))
            continue;
        for (size_t i = 0; i < tested->count; i++)
            if (puzzle_entry_has_theme(&writer->entry, tested->items[i].text))
                theme_sample_add(&writer->test, tested->items[i].text, puzzle_entry_id(&writer->entry));
    }
    for (size_t i = 0; i < tested->count; i++) {
        size_t count = theme_sample_count(&writer->test, tested->items[i].text);
        if (!count)
            die("no puzzle has the theme %s, which the test set needs", tested->items[i].text);
        if (count < writer->test.size)
            note("the test set has only %zu puzzles for %s", count, tested->items[i].text);
    }
}

/* Adds `test_themes` to a held-out puzzle and returns true, if the puzzle was sampled for any test theme. */
static bool emit_test_themes(struct writer *writer)
{
    bool sampled = false;
    for (const char *theme = NULL; (theme = puzzle_entry_next_theme(&writer->entry, theme));) {
        if (!find_name(&writer->tested, theme) ||
            !theme_sample_has(&writer->test, theme, puzzle_entry_id(&writer->entry)))
            continue;
        if (!sampled)
            emit_open(&writer->fields, "test_themes", '[');
        emit_string(&writer->fields, NULL, theme);
        sampled = true;
    }
    if (sampled)
        emit_close(&writer->fields, ']');
    return sampled;
}

static void write_splits(struct writer *writer)
{
    const struct puzzle_entry *entry = &writer->entry;
    int only = writer->settings->only_split;
    for (spool_rewind(writer->spool); next_spooled(writer);) {
        puzzle_entry_begin_fields(entry, &writer->fields);
        enum split split = SPLIT_TRAIN;
        if (is_held_out(writer))
            split = emit_test_themes(writer) ? SPLIT_TEST : SPLIT_VALIDATION;
        if (!is_wanted(&writer->wanted, entry) || (only >= 0 && (int)split != only)) {
            writer->left_out++;
            continue;
        }
        emit_string(&writer->fields, "split", split_name(split));
        write_entry(writer, entry);
        writer->puzzles[split]++;
        writer->positions[split] += entry->header.length;
    }
}

static void report_sizes(const struct writer *writer)
{
    const long *puzzles = writer->puzzles;
    struct str *facts = &writer->filter->facts;
    note("puzzles: train %ld, validation %ld, test %ld", puzzles[SPLIT_TRAIN], puzzles[SPLIT_VALIDATION],
         puzzles[SPLIT_TEST]);
    emit_open(facts, "splits", '{');
    for (int split = 0; split < SPLIT_COUNT; split++) {
        emit_open(facts, split_name(split), '{');
        emit_long(facts, "puzzles", puzzles[split]);
        emit_long(facts, "positions", writer->positions[split]);
        emit_close(facts, '}');
    }
    emit_close(facts, '}');
}

/* Makes three passes: the input selects the held-out puzzles, a pass over the spool selects the test puzzles,
 * and another pass writes the records. */
static void split_and_write(struct writer *writer)
{
    const struct puzzle_settings *settings = writer->settings;
    writer->validation = (struct theme_sample){hash_mix(settings->seed, SPLIT_VALIDATION),
                                               settings->validation_per_theme, NULL};
    writer->test =
        (struct theme_sample){hash_mix(settings->seed, SPLIT_TEST), settings->test_per_theme, NULL};
    writer->spool = spool_create_for_entries(sizeof(struct puzzle_header));
    read_puzzles(writer->filter, spool_and_sample, writer);
    sample_test_set(writer);
    write_splits(writer);
    filter_flush();
    report_sizes(writer);
    spool_close(writer->spool);
    theme_sample_free(&writer->validation);
    theme_sample_free(&writer->test);
}

void write_puzzles(struct filter *filter, const struct puzzle_settings *settings)
{
    struct writer writer = {filter, .settings = settings};
    add_option(&writer.wanted, "theme", settings->themes);
    add_option(&writer.tested, "test-theme", settings->test_themes);
    if (settings->test_set == MAIN_SET || settings->test_set == BOTH_SETS)
        add_names(&writer.tested, MAIN_THEMES);
    if (settings->test_set == THEME_SET || settings->test_set == BOTH_SETS)
        add_names(&writer.tested, TWENTY_THEMES);

    if (settings->validation_per_theme)
        split_and_write(&writer);
    else
        read_puzzles(filter, write_if_wanted, &writer);

    for (size_t i = 0; i < writer.wanted.count; i++)
        if (!writer.wanted.items[i].seen)
            note("no puzzle has the theme %s", writer.wanted.items[i].text);
    if (writer.left_out && !filter->written)
        die("the options leave out every puzzle");
    emit_long(&filter->facts, "left_out", writer.left_out);
    filter->skipped += writer.left_out;
    free_names(&writer.wanted);
    free_names(&writer.tested);
    str_free(&writer.entry.text);
    str_free(&writer.fields);
    str_free(&writer.records);
}
