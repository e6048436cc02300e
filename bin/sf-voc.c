#include <math.h>
#include <stdatomic.h>

#include "base/ordered.h"
#include "base/stage.h"
#include "chess/position.h"
#include "engine/voc.h"

struct survey {
    struct voc_meter meter;
    long minimum_ply, maximum_ply;
    double minimum_opponent_clock;
    atomic_long outside;
};

/* Is the position one to measure? A record with no opponent_clock is not held to one. */
static bool read_window(const struct survey *survey, struct record *record, const struct board *board,
                        bool *inside)
{
    struct json value = record_get(record, "opponent_clock");
    double clock = INFINITY;
    int ply;
    if (!position_read_ply(record, board, &ply))
        return false;
    if (json_present(value) && !json_double(value, &clock))
        return fail(&record->bad, "opponent_clock is not a number");
    *inside = ply >= survey->minimum_ply && ply <= survey->maximum_ply &&
              clock >= survey->minimum_opponent_clock && board_ending(board) == NOT_ENDED;
    return true;
}

static enum search_status measure_record(struct survey *survey, int worker, struct record *record)
{
    struct board board;
    struct move played;
    bool wanted;
    if (!position_read_board(record, &board) || !position_read_played(record, &board, &played) ||
        !read_window(survey, record, &board, &wanted))
        return SEARCH_BAD_POSITION;
    struct voc voc = {.voc = NAN, .move_quality = NAN, .top_two_gap = NAN};
    enum search_status status =
        wanted ? voc_measure(&survey->meter, worker, &board, played, &voc, &record->bad) : SEARCH_OK;
    survey->outside += !wanted;

    struct str *out = &record->added;
    emit_string(out, "voc_id", survey->meter.id.hex);
    emit_string(out, "deep_move", wanted ? uci_of(voc.deep).text : NULL);
    emit_string(out, "shallow_move", wanted ? uci_of(voc.shallow).text : NULL);
    emit_double(out, "voc", voc.voc);
    emit_double(out, "move_quality", voc.move_quality);
    emit_double(out, "top_two_gap", voc.top_two_gap);
    return status;
}

static bool measure(void *survey, int worker, struct record **records, int count, struct error *err)
{
    for (int i = 0; i < count; i++)
        if (measure_record(survey, worker, records[i]) == SEARCH_BAD_ENGINE)
            return fail(err, "%s", records[i]->bad.message);
    return true;
}

static void emit_settings(const struct survey *survey, struct str *out)
{
    pool_emit_identity(survey->meter.pool, &survey->meter.limits, out);
    emit_string(out, "id", survey->meter.id.hex);
    emit_long(out, "minimum_ply", survey->minimum_ply);
    emit_long(out, "maximum_ply", survey->maximum_ply);
    emit_double(out, "minimum_opponent_clock", survey->minimum_opponent_clock);
}

static void run(struct filter *filter, struct survey *survey, int jobs)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_settings(survey, &settings);
    emit_close(&settings, '}');
    stage_run(filter, &(struct stage){jobs, 1, settings.data, survey, measure});
    str_free(&settings);

    emit_open(&filter->facts, "engine", '{');
    emit_settings(survey, &filter->facts);
    pool_emit_usage(survey->meter.pool, &filter->facts);
    emit_close(&filter->facts, '}');
    emit_long(&filter->facts, "outside_window", survey->outside);
    if (survey->outside)
        note("%ld positions lie outside the window of plies and clocks, so their measures are null",
             (long)survey->outside);
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct stockfish_settings stockfish = {0};
    struct survey survey = {.minimum_ply = 15, .maximum_ply = 75, .minimum_opponent_clock = 60};
    long depth = 5, jobs = processor_count();
    const struct option options[] = {
        OPT_LONG("depth", &depth, 1, 100, "of the search that is set against depth 1"),
        OPT_LONG("minimum-ply", &survey.minimum_ply, 0, OPTION_HUGE, "measure no position before this ply"),
        OPT_LONG("maximum-ply", &survey.maximum_ply, 0, OPTION_HUGE, "measure no position after this ply"),
        OPT_DOUBLE("minimum-opponent-clock", &survey.minimum_opponent_clock, 0, 1e9,
                   "measure no position with an opponent_clock below X seconds"),
        OPT_JOBS(&jobs, "engines to run at once"),
        OPT_STOCKFISH(&stockfish),
        OPT_JOURNAL(&filter),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "sf-voc",
        .operands = "[FILE...]",
        .summary =
            "Add each position's value of computation and top-two gap, and the quality of the move played.",
        .example = "move-times --count 10000 games.pgn.zst | sf-voc | report",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (survey.minimum_ply > survey.maximum_ply)
        usage_error("--minimum-ply is above --maximum-ply");

    struct error err = {0};
    if (!voc_open(&survey.meter, &stockfish, jobs, depth, &err))
        die("%s", err.message);
    run(&filter, &survey, jobs);
    pool_close(survey.meter.pool);
    return filter_end(&filter);
}
