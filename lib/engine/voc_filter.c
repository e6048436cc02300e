#include "engine/voc_filter.h"

#include <math.h>

#include "chess/position.h"
#include "engine/search_stage.h"

/* Is the position one to measure? A record with no opponent_clock is not held to one. */
static bool read_window(const struct voc_filter *survey, struct record *record, const struct board *board,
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

static enum search_status measure_record(void *context, int worker, struct record *record)
{
    struct voc_filter *survey = context;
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

static void emit_settings(const struct voc_filter *survey, struct str *out)
{
    pool_emit_identity(survey->meter.pool, &survey->meter.limits, out);
    emit_string(out, "id", survey->meter.id.hex);
    emit_long(out, "minimum_ply", survey->minimum_ply);
    emit_long(out, "maximum_ply", survey->maximum_ply);
    emit_double(out, "minimum_opponent_clock", survey->minimum_opponent_clock);
}

void voc_filter_run(struct voc_filter *survey, struct filter *filter, int jobs)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_settings(survey, &settings);
    emit_close(&settings, '}');
    search_stage_run(filter, jobs, settings.data, measure_record, survey);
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
