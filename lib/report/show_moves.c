/* The section of a page that sets players side by side. */
#include "base/memory.h"
#include "render/chart.h"
#include "render/table.h"
#include "report/show.h"
#include "report/slice.h"

static const struct table_metric answers[] = {
    {"parsed", "parse_rate", UNIT_PERCENT, "Answers that parse"},
    {"legal", "legal_move_rate", UNIT_PERCENT, "Legal moves"},
    {"top-1 agreement", "top1_agreement_rate", UNIT_PERCENT, "Top-1 agreement"},
    {"top-k agreement", "topk_agreement_rate", UNIT_PERCENT, "Top-k agreement"},
    {0},
};
static const struct table_metric regrets[] = {
    {"median", "median_centipawn_regret", UNIT_COUNT, NULL},
    {"clipped mean", "clipped_centipawn_regret", UNIT_COUNT, "Regret, clipped mean in cp"},
    {"mean", "average_centipawn_regret", UNIT_COUNT, NULL},
    {"100 or more", "blunder_100_rate", UNIT_PERCENT, NULL},
    {"300 or more", "blunder_300_rate", UNIT_PERCENT, "Blunders of 300 cp or more"},
    {"500 or more", "blunder_500_rate", UNIT_PERCENT, NULL},
    {0},
};
static const struct table_metric overall[] = {
    {"overall", "overall_centipawn_regret", UNIT_COUNT, NULL},
    {0},
};
static const struct table_metric targets[] = {
    {"target move", "target_move_accuracy", UNIT_PERCENT, NULL},
    {"exact response", "exact_response_accuracy", UNIT_PERCENT, NULL},
    {0},
};
static const struct table_metric latencies[] = {
    {"mean", "latency_mean_ms", UNIT_AMOUNT, NULL},
    {"median", "latency_p50_ms", UNIT_AMOUNT, NULL},
    {"95th percentile", "latency_p95_ms", UNIT_AMOUNT, NULL},
    {0},
};
static const struct table_metric speeds[] = {
    {"positions", "positions_per_second", UNIT_AMOUNT, NULL},
    {"prompt tokens", "prompt_tokens_per_second", UNIT_AMOUNT, NULL},
    {"output tokens", "output_tokens_per_second", UNIT_AMOUNT, NULL},
    {0},
};
static const struct table_metric scored = {"moves scored", "scored_moves", UNIT_COUNT, NULL};

/* Players that met the same positions, teacher and judge, and the slice of those positions in view. */
struct view {
    struct page *page;
    const struct json *players;
    int count;
    bool random_column; /* of expected values, unless a real random mover is among the players */
    struct slice slice;
};

static struct view narrowed(struct view view, int phase, int split)
{
    view.slice = (struct slice){phase, split};
    return view;
}

/* A player's figures for the slice; absent if it is empty. */
static struct json figures(struct view view, int player)
{
    struct json all = view.players[player];
    if (view.slice.phase >= 0)
        return json_get(json_get(all, "by_phase"), phase_name(view.slice.phase));
    return view.slice.split >= 0 ? json_get(json_get(all, "by_split"), split_name(view.slice.split)) : all;
}

static bool is_measured(struct view view, const struct table_metric *metric)
{
    for (int i = 0; i < view.count; i++)
        if (json_present(json_get(figures(view, i), metric->key)))
            return true;
    return false;
}

static bool any_player_is(struct view view, const char *flag)
{
    for (int i = 0; i < view.count; i++)
        if (json_is_true(json_get(view.players[i], flag)))
            return true;
    return false;
}

const char *player_title(struct page *page, struct json summary)
{
    const char *name = page_field(page, summary, "player");
    name = *name ? name : "unnamed";
    return json_is_true(json_get(summary, "constrained")) ? page_format(page, "%s (constrained)", name)
                                                          : name;
}

static struct bar bar_of(struct view view, int player, const struct table_metric *metric)
{
    struct estimate e = estimate_at(figures(view, player), metric->key);
    return bar_for(view.page, player_title(view.page, view.players[player]), e, metric->unit);
}

static double by_chance(struct view view, const struct table_metric *metric)
{
    return number_at(json_get(figures(view, 0), "random_mover"), metric->key);
}

static void add_row(struct table *table, struct view view, const char *label,
                    const struct table_metric *metric)
{
    if (!is_measured(view, metric))
        return;
    table_add(table, label, NULL);
    for (int i = 0; i < view.count; i++) {
        struct bar bar = bar_of(view, i, metric);
        table_add(table, bar.figure, page_range(view.page, bar.lower, bar.upper, metric->unit));
    }
    if (view.random_column)
        table_add(table, page_number(view.page, by_chance(view, metric), metric->unit), NULL);
}

/* Tells whether it had anything to add. */
static bool add_section(struct table *table, struct view view, const char *title,
                        const struct table_metric *metrics)
{
    if (title && !is_measured(view, metrics))
        return false;
    if (title)
        table_section(table, title);
    for (const struct table_metric *metric = metrics; metric->label; metric++)
        add_row(table, view, metric->label, metric);
    return true;
}

static struct table begin_table(struct view view)
{
    struct table table = {.columns = 1 + view.count + view.random_column};
    table_add(&table, "", NULL);
    for (int i = 0; i < view.count; i++)
        table_add(&table, player_title(view.page, view.players[i]),
                  page_field(view.page, view.players[i], "player_id"));
    if (view.random_column)
        table_add(&table, "random", "expected");
    add_section(&table, view, NULL, answers);
    if (add_section(&table, view, "Regret of the legal moves, in centipawns", regrets))
        add_row(&table, view, scored.label, &scored);
    add_section(&table, view, "Regret when a move that is not legal loses the game", overall);
    return table;
}

static const char *count_of(struct view view, int player, const char *key, const char *noun)
{
    return page_count(view.page, number_at(figures(view, player), key), noun);
}

static const char *describe_slice(struct view view, const char *name)
{
    return page_format(view.page, "%s: %s from %s", name, count_of(view, 0, "positions", "position"),
                       count_of(view, 0, "games", "game"));
}

/* The agreement in each phase or split, if there are several. */
static void add_breakdown(struct table *table, struct view view, bool by_split)
{
    const struct table_metric *top1 = &answers[2];
    if (!is_measured(view, top1) ||
        json_count(json_get(view.players[0], by_split ? "by_split" : "by_phase")) < 2)
        return;
    table_section(table, by_split ? "Top-1 agreement by split" : "Top-1 agreement by phase");
    for (int i = 0; i < (by_split ? SPLIT_COUNT : PHASE_COUNT); i++) {
        struct view part = narrowed(view, by_split ? -1 : i, by_split ? i : -1);
        const char *size = page_figure(view.page, figures(part, 0), "positions", UNIT_COUNT);
        add_row(table, part,
                page_format(view.page, "%s (%s)", by_split ? split_name(i) : phase_name(i), size), top1);
    }
}

static void show_table(struct view view)
{
    struct table table = begin_table(view);
    add_breakdown(&table, view, false);
    add_breakdown(&table, view, true);
    if (!(any_player_is(view, "has_splits") &&
          add_section(&table, narrowed(view, -1, SPLIT_TRAIN), "Memorisation of the train split", targets)) &&
        !number_at(view.players[0], "labelled_positions"))
        add_section(&table, view, "Agreement with the target", targets);
    add_section(&table, view, "Speed, a second", speeds);
    add_section(&table, view, "Latency in milliseconds", latencies);
    table_write(&table, view.page);
}

static void show_slice(struct view view, const char *name)
{
    if (!figures(view, 0).doc)
        return;
    page_fold(view.page, describe_slice(view, name));
    struct table table = begin_table(view);
    table_write(&table, view.page);
    page_end_fold(view.page);
}

/* A player that seldom moves legally has a regret over few moves, and may seem the best for it. */
static bool is_partly_scored(struct view view, int player)
{
    double count = number_at(figures(view, player), scored.key);
    return count > 0 && count < number_at(figures(view, player), "positions");
}

static void show_charts(struct view view, const struct table_metric *metrics)
{
    struct bar *bars = xcalloc(view.count, sizeof *bars);
    for (const struct table_metric *metric = metrics; metric->label; metric++) {
        if (!metric->chart_title || !is_measured(view, metric))
            continue;
        for (int i = 0; i < view.count; i++) {
            bars[i] = bar_of(view, i, metric);
            if (metrics == regrets && is_partly_scored(view, i))
                bars[i].name =
                    page_format(view.page, "%s, on %s", bars[i].name, count_of(view, i, scored.key, "move"));
        }
        chart_against_chance(view.page, metric, by_chance(view, metric), bars, view.count);
    }
    free(bars);
}

static const char *credit(struct page *page, const char *role, struct json summary, const char *key)
{
    const char *id = page_field(page, summary, key);
    return *id ? page_format(page, " %s: %s.", role, id) : "";
}

static void show_heading(struct view view)
{
    struct page *page = view.page;
    struct json first = view.players[0], splits = json_get(first, "by_split");
    const char *title = "Moves";
    if (json_count(splits) == 1 && any_player_is(view, "has_splits"))
        title = page_format(page, "Moves on the %s split", page_value(page, json_first(splits)));
    page_heading(page, describe_slice(view, title));

    page_note(page, page_format(page, "Ranges are 95%% intervals.%s%s",
                                credit(page, "Teacher", first, "teacher_id"),
                                credit(page, "Judge", first, "judge_id")));
    if (any_player_is(view, "constrained"))
        page_note(page,
                  "A constrained player picks among the legal moves, so it has no parse or legal rate.");
    for (int i = 0; i < view.count; i++)
        if (is_partly_scored(view, i))
            page_note(page, page_format(page, "Regret covers legal moves only: for %s, %s of %s.",
                                        player_title(page, view.players[i]),
                                        page_figure(page, view.players[i], scored.key, UNIT_COUNT),
                                        page_figure(page, view.players[i], "positions", UNIT_COUNT)));
    for (int i = 0; i < view.count; i++) {
        struct json errors = json_get(view.players[i], "errors");
        if (number_at(errors, "truncated") + number_at(errors, "filtered") > 0)
            page_warning(page,
                         page_format(page, "%s: the figures leave out %s truncated and %s filtered answers.",
                                     player_title(page, view.players[i]),
                                     page_figure(page, errors, "truncated", UNIT_COUNT),
                                     page_figure(page, errors, "filtered", UNIT_COUNT)));
    }
    if (any_player_is(view, "mixes_train_and_held_out"))
        page_warning(page, "these figures mix the train split with held-out positions.");
}

static void show_comparison(struct page *page, const struct json *players, int count)
{
    struct view view = {page, players, count, true, {-1, -1}};
    for (int i = 0; i < count; i++)
        view.random_column &= !json_equals(json_get(players[i], "player"), "random");
    show_heading(view);
    if (!page->html) {
        show_table(view);
        return;
    }
    page_box(page, "charts");
    show_charts(view, answers);
    show_charts(view, regrets);
    page_end_box(page);
    show_table(view);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        show_slice(narrowed(view, phase, -1), phase_name(phase));
    for (int split = 0; json_count(json_get(view.players[0], "by_split")) > 1 && split < SPLIT_COUNT; split++)
        show_slice(narrowed(view, -1, split), split_name(split));
}

void show_moves(struct page *page, const struct json *summaries, int count)
{
    static const char *const shared[] = {"positions_id", "teacher_id", "judge_id", NULL};
    if (show_alike(page, summaries, count, shared, show_comparison) > 1)
        page_warning(page, "these tables differ in positions, teacher or judge. Compare within one only.");
}
