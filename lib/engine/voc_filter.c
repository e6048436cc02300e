#include "engine/voc_filter.h"

#include <math.h>

#include "chess/position.h"
#include "engine/search_stage.h"

/* Sets *inside if the position should be measured. The clock limit applies only to a record that has
 * `opponent_clock`. */
static bool check_window(const struct voc_filter *voc_filter, struct record *record,
                         const struct board *board, bool *inside)
{
    struct json value = record_get(record, "opponent_clock");
    double clock = INFINITY;
    int ply;
    if (!position_read_ply(record, board, &ply))
        return false;
    if (json_present(value) && !json_double(value, &clock))
        return fail(&record->bad, "opponent_clock is not a number");
    *inside = ply >= voc_filter->minimum_ply && ply <= voc_filter->maximum_ply &&
              clock >= voc_filter->minimum_opponent_clock && board_ending(board) == NOT_ENDED;
    return true;
}

static enum search_status measure_record(void *context, int worker, struct record *record)
{
    struct voc_filter *voc_filter = context;
    struct board board;
    struct move played;
    bool wanted;
    if (!position_read_board(record, &board) || !position_read_played(record, &board, &played) ||
        !check_window(voc_filter, record, &board, &wanted))
        return SEARCH_BAD_POSITION;
    struct voc voc = {.voc = NAN, .move_quality = NAN, .top_two_gap = NAN};
    enum search_status status =
        wanted ? voc_measure(&voc_filter->engine, worker, &board, played, &voc, &record->bad) : SEARCH_OK;
    voc_filter->outside += !wanted;

    struct str *out = &record->added;
    emit_string(out, "voc_id", voc_filter->engine.id.hex);
    emit_string(out, "deep_move", wanted ? uci_of(voc.deep).text : NULL);
    emit_string(out, "shallow_move", wanted ? uci_of(voc.shallow).text : NULL);
    emit_double(out, "voc", voc.voc);
    emit_double(out, "move_quality", voc.move_quality);
    emit_double(out, "top_two_gap", voc.top_two_gap);
    return status;
}

static void emit_settings(const struct voc_filter *voc_filter, struct str *out)
{
    pool_emit_identity(voc_filter->engine.pool, &voc_filter->engine.limits, out);
    emit_string(out, "id", voc_filter->engine.id.hex);
    emit_long(out, "minimum_ply", voc_filter->minimum_ply);
    emit_long(out, "maximum_ply", voc_filter->maximum_ply);
    emit_double(out, "minimum_opponent_clock", voc_filter->minimum_opponent_clock);
}

void voc_filter_run(struct voc_filter *voc_filter, struct filter *filter, int jobs)
{
    struct str settings = {0};
    emit_open(&settings, NULL, '{');
    emit_settings(voc_filter, &settings);
    emit_close(&settings, '}');
    search_stage_run(filter, jobs, settings.data, measure_record, voc_filter);
    str_free(&settings);

    emit_open(&filter->facts, "engine", '{');
    emit_settings(voc_filter, &filter->facts);
    pool_emit_usage(voc_filter->engine.pool, &filter->facts);
    emit_close(&filter->facts, '}');
    emit_long(&filter->facts, "outside_window", voc_filter->outside);
    if (voc_filter->outside)
        note("%ld positions are finished or outside the ply and clock limits, so their measures are null",
             (long)voc_filter->outside);
}
