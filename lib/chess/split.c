#include "chess/split.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "chess/position.h"

/* What is spooled before each finished line. */
struct label {
    uint64_t position;
    uint32_t split, length;
};

struct key_set {
    uint64_t *keys;
    size_t count, capacity;
};

struct splitter {
    FILE *spool;
    char buffer[1 << 16];
    struct key_set held_out[SPLIT_COUNT]; /* the positions of each split but train */
    struct label label;                   /* with `line`, the record being spooled or read back */
    struct str line;
};

static enum split split_of_group(const struct split_plan *plan, uint64_t group)
{
    double draw = hash_fraction(hash_mix(plan->seed, group));
    if (draw < plan->test_fraction)
        return SPLIT_TEST;
    return draw < plan->test_fraction + plan->validation_fraction ? SPLIT_VALIDATION : SPLIT_TRAIN;
}

static _Noreturn void spool_failed(void)
{
    die("cannot keep the input in a temporary file: %m; TMPDIR chooses its folder");
}

static void spool_record(struct splitter *splitter, struct record *record, enum split split,
                         uint64_t position)
{
    struct str *line = &splitter->line;
    emit_string(&record->added, "split", split_name(split));
    str_clear(line);
    record_render(record, line);
    struct label label = {position, split, line->length};
    if (!fwrite_unlocked(&label, sizeof label, 1, splitter->spool) ||
        !fwrite_unlocked(line->data, line->length, 1, splitter->spool))
        spool_failed();
    if (split != SPLIT_TRAIN) {
        struct key_set *set = &splitter->held_out[split];
        RESERVE(set->keys, set->capacity, set->count + 1);
        set->keys[set->count++] = position;
    }
}

static int by_key(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void spool_input(struct splitter *splitter, struct filter *filter, const struct split_plan *plan)
{
    for (struct record *record; (record = filter_next(filter));) {
        struct board board;
        uint64_t group;
        if (position_read_board(record, &board) && position_group(record, &board, &group))
            spool_record(splitter, record, split_of_group(plan, group), board_key(&board));
        else
            filter_reject(filter, record);
    }
    for (struct key_set *set = splitter->held_out; set < splitter->held_out + SPLIT_COUNT; set++)
        if (set->count)
            qsort(set->keys, set->count, sizeof *set->keys, by_key);
}

static void rewind_spool(struct splitter *splitter)
{
    if (fseek(splitter->spool, 0, SEEK_SET) != 0)
        spool_failed();
}

static bool read_back(struct splitter *splitter)
{
    struct label *label = &splitter->label;
    bool found = fread_unlocked(label, sizeof *label, 1, splitter->spool);
    if (ferror_unlocked(splitter->spool) ||
        (found && !fread_unlocked(splitter->line.data, label->length, 1, splitter->spool)))
        spool_failed(); /* `line` has room, since it has held every record */
    return found;
}

/* Test outranks validation, which outranks train. */
static bool is_outranked(const struct splitter *splitter)
{
    for (int split = splitter->label.split + 1; split < SPLIT_COUNT; split++) {
        const struct key_set *set = &splitter->held_out[split];
        if (set->count &&
            bsearch(&splitter->label.position, set->keys, set->count, sizeof *set->keys, by_key))
            return true;
    }
    return false;
}

static void check_minimums(struct splitter *splitter, const struct split_plan *plan)
{
    long sizes[SPLIT_COUNT] = {0};
    for (rewind_spool(splitter); read_back(splitter);)
        sizes[splitter->label.split] += !is_outranked(splitter);
    for (int split = 0; split < SPLIT_COUNT; split++)
        if (sizes[split] < plan->minimums[split])
            die("%s would have %ld records, and --minimum-%s is %ld; give more positions or change the fractions",
                split_name(split), sizes[split], split_name(split), plan->minimums[split]);
}

static void write_records(struct splitter *splitter, struct filter *filter)
{
    long sizes[SPLIT_COUNT] = {0}, dropped = 0;
    for (rewind_spool(splitter); read_back(splitter);) {
        if (is_outranked(splitter)) {
            dropped++;
            continue;
        }
        sizes[splitter->label.split]++;
        filter_write_text(filter, splitter->line.data, splitter->label.length, 1);
    }
    filter_flush();
    filter->skipped += dropped;
    note("train %ld, validation %ld, test %ld; dropped %ld whose position is in another split",
         sizes[SPLIT_TRAIN], sizes[SPLIT_VALIDATION], sizes[SPLIT_TEST], dropped);
    emit_open(&filter->facts, "splits", '{');
    for (int split = 0; split < SPLIT_COUNT; split++)
        emit_long(&filter->facts, split_name(split), sizes[split]);
    emit_long(&filter->facts, "dropped", dropped);
    emit_close(&filter->facts, '}');
}

void write_split(struct filter *filter, const struct split_plan *plan)
{
    struct error err = {0};
    struct splitter splitter = {.spool = file_spool(NULL, &err)};
    if (!splitter.spool)
        die("%s", err.message);
    setvbuf(splitter.spool, splitter.buffer, _IOFBF, sizeof splitter.buffer);
    spool_input(&splitter, filter, plan);
    if (plan->minimums[SPLIT_TRAIN] || plan->minimums[SPLIT_VALIDATION] || plan->minimums[SPLIT_TEST])
        check_minimums(&splitter, plan);
    write_records(&splitter, filter);

    fclose(splitter.spool);
    str_free(&splitter.line);
    for (int split = 0; split < SPLIT_COUNT; split++)
        free(splitter.held_out[split].keys);
}
