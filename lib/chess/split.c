#include "chess/split.h"

#include "base/hash.h"
#include "base/key_set.h"
#include "base/memory.h"
#include "base/spool.h"
#include "chess/position.h"

/* What is spooled before each finished line. */
struct label {
    uint64_t position;
    uint64_t split;
};

struct splitter {
    struct spool *spool;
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

static void spool_record(struct splitter *splitter, struct record *record, enum split split,
                         uint64_t position)
{
    struct str *line = &splitter->line;
    emit_string(&record->added, "split", split_name(split));
    str_clear(line);
    record_render(record, line);
    spool_put(splitter->spool, &(struct label){position, split}, line);
    if (split != SPLIT_TRAIN)
        key_set_add(&splitter->held_out[split], position);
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
    for (int split = 0; split < SPLIT_COUNT; split++)
        key_set_seal(&splitter->held_out[split]);
}

static bool read_back(struct splitter *splitter)
{
    return spool_next(splitter->spool, &splitter->label, &splitter->line);
}

/* Test outranks validation, which outranks train. */
static bool is_outranked(const struct splitter *splitter)
{
    for (uint64_t split = splitter->label.split + 1; split < SPLIT_COUNT; split++)
        if (key_set_has(&splitter->held_out[split], splitter->label.position))
            return true;
    return false;
}

static void check_minimums(struct splitter *splitter, const struct split_plan *plan)
{
    long sizes[SPLIT_COUNT] = {0};
    for (spool_rewind(splitter->spool); read_back(splitter);)
        sizes[splitter->label.split] += !is_outranked(splitter);
    for (int split = 0; split < SPLIT_COUNT; split++)
        if (sizes[split] < plan->minimums[split])
            die("%s would have %ld records, and --minimum-%s is %ld; give more positions or change the fractions",
                split_name(split), sizes[split], split_name(split), plan->minimums[split]);
}

static void write_records(struct splitter *splitter, struct filter *filter)
{
    long sizes[SPLIT_COUNT] = {0}, dropped = 0;
    for (spool_rewind(splitter->spool); read_back(splitter);) {
        if (is_outranked(splitter)) {
            dropped++;
            continue;
        }
        sizes[splitter->label.split]++;
        filter_write_text(filter, splitter->line.data, splitter->line.length, 1);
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
    struct splitter splitter = {.spool = spool_open(sizeof(struct label))};
    spool_input(&splitter, filter, plan);
    if (plan->minimums[SPLIT_TRAIN] || plan->minimums[SPLIT_VALIDATION] || plan->minimums[SPLIT_TEST])
        check_minimums(&splitter, plan);
    write_records(&splitter, filter);

    spool_close(splitter.spool);
    str_free(&splitter.line);
    for (int split = 0; split < SPLIT_COUNT; split++)
        free(splitter.held_out[split].keys);
}
