#include "merge/card_metrics.h"

#include <string.h>

#include "base/memory.h"
#include "merge/markdown.h"
#include "stream/input.h"
#include "stream/record.h"

/* The kinds of report that a model card shows, with the fields that become the rows of each table. */
static const struct kind {
    const char *name, *title;
    const char *keys[16];
} kinds[] = {
    {"moves",
     "Moves",
     {"player", "selection", "positions", "parse_rate", "legal_move_rate", "top1_agreement_rate",
      "topk_agreement_rate", "scored_moves", "clipped_centipawn_regret", "median_centipawn_regret",
      "blunder_300_rate"}},
    {"games",
     "Games",
     {"player", "selection", "context", "games", "wins", "draws", "losses", "score", "forfeits",
      "first_attempt_legal_rate", "rated_games"}},
    {"training",
     "Training",
     {"run_id", "step", "steps", "loss", "initial_validation_loss", "validation_loss", "best_validation_loss",
      "best_validation_step"}},
};

static void write_row(const char *name, struct json value, struct json interval, struct str *out)
{
    str_printf(out, "| %s | ", name);
    markdown_value(out, value);
    str_puts(out, " | ");
    struct json lower = json_get(interval, "lower"), upper = json_get(interval, "upper");
    if (json_present(lower) || json_present(upper)) {
        str_puts(out, json_present(lower) ? "" : "up");
        markdown_value(out, lower);
        str_puts(out, json_present(upper) ? " to " : " or more");
        markdown_value(out, upper);
    }
    str_puts(out, " |\n");
}

/* Lists what a reader needs in order to judge the figures: the splits, the opponents and any caveats. */
static void write_conditions(struct json group, struct str *out)
{
    for (enum split i = 0; i < SPLIT_COUNT; i++) {
        struct json count = json_get(json_get(json_get(group, "by_split"), split_name(i)), "positions");
        if (json_present(count)) {
            str_printf(out, "- Positions of the %s split: ", split_name(i));
            markdown_value(out, count);
            str_putc(out, '\n');
        }
    }
    for (struct json part = json_first(json_get(group, "by_opponent")); part.doc; part = json_next(part)) {
        const char *const labels[][2] = {
            {"- Against ", "opponent"}, {": won ", "wins"}, {", drew ", "draws"}, {", lost ", "losses"}};
        for (int i = 0; i < LENGTH(labels); i++) {
            str_puts(out, labels[i][0]);
            markdown_value(out, json_get(part, labels[i][1]));
        }
        str_putc(out, '\n');
    }
    if (json_is_true(json_get(group, "constrained")))
        str_puts(
            out,
            "- Only legal moves were offered, so this says nothing of whether the model knows the rules.\n");
    if (json_is_true(json_get(json_get(group, "rating"), "extrapolated")))
        str_puts(out, "- The rating is extrapolated from opponents below Stockfish's own range.\n");
}

static void write_group(const struct kind *kind, struct json group, struct str *out)
{
    str_printf(out, "### %s\n\n| Figure | Value | 95%% interval |\n|---|---|---|\n", kind->title);
    for (const char *const *key = kind->keys; *key; key++)
        if (json_present(json_get(group, *key)))
            write_row(*key, json_get(group, *key), json_get(json_get(group, "intervals"), *key), out);
    struct json rating = json_get(group, "rating"), elo = json_get(rating, "elo");
    if (json_present(rating))
        write_row("rating", json_present(elo) ? elo : json_get(rating, "status"), rating, out);
    str_putc(out, '\n');
    size_t length = out->length;
    write_conditions(group, out);
    str_puts(out, out->length > length ? "\n" : "");
}

static bool read_group(struct record *record, struct str *out, struct error *err)
{
    if (!record_parse(record))
        return fail(err, "%s", record->bad.message);
    struct json name = record_get(record, "kind");
    for (int i = 0; i < LENGTH(kinds); i++)
        if (json_equals(name, kinds[i].name))
            write_group(&kinds[i], json_root(&record->doc), out);
    return json_present(name) || fail(err, "no `kind`; --report takes what `report --format json` writes");
}

bool card_metrics_read(const char *path, struct str *markdown, struct error *err)
{
    struct input *in = input_open(path, err);
    if (!in)
        return false;
    struct record record = {0};
    size_t length = markdown->length;
    while (!err->failed && input_line(in, &record.line, err))
        if (strspn(record.line.data, " \t\r") < record.line.length && !read_group(&record, markdown, err))
            error_prefix(err, "%s:%ld", path, input_line_number(in));
    record_free(&record);
    input_close(in);
    return !err->failed &&
           (markdown->length > length || fail(err, "%s: no report of moves, games or training", path));
}
