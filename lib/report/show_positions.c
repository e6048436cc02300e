/* The page section for the kind `positions`: a data set's counts by split and phase, and its labels. */
#include "base/memory.h"
#include "render/table.h"
#include "report/show.h"
#include "report/slice.h"

static void show_data_set(struct page *page, struct json data)
{
    static const char *const columns[] = {"positions", "games", "opening", "middlegame", "endgame"};
    page_heading(page, "Data");
    struct table table = {.columns = 1 + LENGTH(columns)};
    for (int i = -1; i < LENGTH(columns); i++)
        table_add(&table, i < 0 ? "split" : columns[i], NULL);
    /* A row for each split, if the records have splits, and then the row "all" at SPLIT_COUNT. */
    for (int split = json_is_true(json_get(data, "has_splits")) ? 0 : SPLIT_COUNT; split <= SPLIT_COUNT;
         split++) {
        const char *name = split < SPLIT_COUNT ? split_name(split) : "all";
        struct json counts = split < SPLIT_COUNT ? json_get(json_get(data, "by_split"), name) : data;
        for (int i = -1; counts.doc && i < LENGTH(columns); i++)
            table_add(&table, i < 0 ? name : page_number_field(page, counts, columns[i], UNIT_COUNT), NULL);
    }
    table_write(&table, page);
    const char *teacher = page_field(page, data, "teacher_id");
    if (number_at(data, "labelled_positions") > 0)
        page_note(
            page,
            page_format(
                page,
                "Teacher%s%s labelled %s positions: %s moves each, top-1 probability %s, entropy %s nats.",
                *teacher ? " " : "", teacher, page_number_field(page, data, "labelled_positions", UNIT_COUNT),
                page_number_field(page, data, "candidates_per_position", UNIT_AMOUNT),
                page_number_field(page, data, "teacher_top1_probability", UNIT_PERCENT),
                page_number_field(page, data, "teacher_entropy", UNIT_AMOUNT)));
}

void show_positions(struct page *page, const struct json *summaries, int count)
{
    for (int i = 0; i < count; i++)
        show_data_set(page, summaries[i]);
}
