/* The statistics of move times, for one time control or for several pooled.
 * Throughout, y is ln(seconds), and the elasticity is the slope of y on ln(clock). A premove is a move of 0
 * seconds, which has no y. Intervals treat each game as a cluster, except that the mixed models and the
 * slope at a single ply have classical intervals. */
#include <math.h>

#include "base/key_set.h"
#include "base/memory.h"
#include "report/times.h"
#include "stats/regression.h"

enum { BINS = 10, TERTILES = 3, HISTOGRAM_BINS = 20 };
static const double VOC_THRESHOLD = 0.005; /* a value of computation above this counts as positive */

/* The moves being analysed, sorted by time control, game and ply, and the values derived from them. */
struct move_set {
    const struct timed_move *moves;
    size_t count;
    bool pooled;
    size_t players;

    /* One value for each move. Both logarithms are NAN for a premove. */
    double *y, *log_clock;
    uint32_t *game, *player; /* numbered from 0 */

    /* Scratch arrays of `count` elements. */
    struct observation *observations;
    double *values;
};

static void emit_bounds(struct str *out, struct estimate estimate)
{
    emit_double(out, "value", estimate.value);
    emit_double(out, "lower", estimate.lower);
    emit_double(out, "upper", estimate.upper);
}

static void emit_estimate(struct str *out, const char *key, struct estimate estimate)
{
    emit_open(out, key, '{');
    emit_bounds(out, estimate);
    emit_close(out, '}');
}

/* The distinct players. A game's players alternate, so most repeats are skipped before they reach the set. */
static struct key_set players_of(const struct timed_move *moves, size_t count)
{
    struct key_set players = {0};
    for (size_t i = 0; i < count; i++)
        if (i < 2 || moves[i].player != moves[i - 2].player)
            key_set_add(&players, moves[i].player);
    key_set_seal(&players);
    return players;
}

void times_emit_counts(const struct times *times, size_t first, size_t end, struct str *out)
{
    long games = 0, premoves = 0;
    for (size_t i = first; i < end; i++) {
        games += i == first || times->moves[i].game != times->moves[i - 1].game;
        premoves += times->moves[i].seconds == 0;
    }
    struct key_set players = players_of(times->moves + first, end - first);
    emit_long(out, "games", games);
    emit_long(out, "players", (long)players.count);
    emit_long(out, "moves", (long)(end - first));
    emit_double(out, "premove_rate", (double)premoves / (double)(end - first));
    free(players.keys);
}

/* Subtracts from each move's value the mean over its time control. */
static void centre_within_controls(const struct move_set *set, double *values)
{
    for (size_t first = 0, end = 0; first < set->count;) {
        struct cluster_sums sums = {0};
        for (; end < set->count && same_control(&set->moves[first], &set->moves[end]); end++)
            cluster_sums_add(&sums, values[end]);
        for (; first < end; first++)
            values[first] -= cluster_sums_average(&sums);
    }
}

static struct move_set move_set_new(const struct timed_move *moves, size_t count, bool pooled)
{
    struct key_set players = players_of(moves, count);
    struct move_set set = {moves,
                           count,
                           pooled,
                           players.count,
                           .y = xcalloc(count, sizeof(double)),
                           .log_clock = xcalloc(count, sizeof(double)),
                           .game = xcalloc(count, sizeof(uint32_t)),
                           .player = xcalloc(count, sizeof(uint32_t)),
                           .observations = xcalloc(count, sizeof(struct observation)),
                           .values = xcalloc(count, sizeof(double))};
    for (size_t i = 0; i < count; i++) {
        set.y[i] = moves[i].seconds > 0 ? log(moves[i].seconds) : NAN;
        set.log_clock[i] = moves[i].seconds > 0 && moves[i].clock > 0 ? log(moves[i].clock) : NAN;
        set.game[i] = i ? set.game[i - 1] + (moves[i].game != moves[i - 1].game) : 0;
        set.player[i] = key_set_rank(&players, moves[i].player);
    }
    if (pooled) {
        centre_within_controls(&set, set.y);
        centre_within_controls(&set, set.log_clock);
    }
    free(players.keys);
    return set;
}

static void move_set_free(struct move_set *set)
{
    free(set->y);
    free(set->log_clock);
    free(set->game);
    free(set->player);
    free(set->observations);
    free(set->values);
}

/* The plies in the range (after, last]. */
struct ply_range {
    double after, last;
};

static const struct ply_range ALL_PLIES = {-1, INFINITY};

/* Fills set->observations with the moves in `plies` that have both an x and a y, and returns their number. */
static size_t collect_observations(const struct move_set *set, const double *x, const double *y,
                                   struct ply_range plies)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        if (!isnan(x[i] + y[i]) && set->moves[i].ply > plies.after && set->moves[i].ply <= plies.last)
            set->observations[count++] = (struct observation){x[i], y[i], set->game[i]};
    return count;
}

/* Distributions */

/* Emits a histogram of the first `count` of set->values, which are overwritten. Bins begin at multiples of
 * `width`. A value equal to `top`, the end of the range, falls in the bin below it. */
static void emit_histogram(const struct move_set *set, size_t count, double width, double top,
                           struct str *out)
{
    double low = INFINITY;
    long counts[2 * HISTOGRAM_BINS] = {0}, used = 0;
    for (size_t i = 0; i < count; i++)
        low = fmin(low, set->values[i] = floor(fmin(set->values[i], top - width) / width + 1e-9));
    for (size_t i = 0; i < count; i++) {
        long bin = (long)fmin(set->values[i] - low, LENGTH(counts) - 1);
        counts[bin]++;
        used = MAX(used, bin + 1);
    }
    emit_open(out, "histogram", '{');
    emit_double(out, "from", low * width);
    emit_double(out, "width", width);
    emit_open(out, "moves", '[');
    for (int bin = 0; bin < used; bin++)
        emit_long(out, NULL, counts[bin]);
    emit_close(out, ']');
    emit_close(out, '}');
}

static void emit_durations(const struct move_set *set, struct str *out)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->moves[i].seconds > 0)
            set->values[count++] = set->moves[i].seconds;
    emit_long(out, "timed_moves", (long)count);
    emit_double(out, "median_seconds", quantile(set->values, count, 0.5));
    for (size_t i = 0; i < count; i++)
        set->values[i] = log2(set->values[i]);
    emit_histogram(set, count, 1, INFINITY, out);
}

/* Bins the moves by the deciles of x, and emits each bin's mean x and mean y. Equal values of x share a bin,
 * so there may be fewer than ten bins. */
static void emit_bins(const struct move_set *set, const double *x, struct ply_range plies, struct str *out)
{
    const struct observation *seen = set->observations;
    size_t count = collect_observations(set, x, set->y, plies);
    double deciles[BINS];
    struct cluster_sums xs[BINS] = {0}, ys[BINS] = {0};
    for (size_t i = 0; i < count; i++)
        set->values[i] = seen[i].x;
    for (int bin = 0; bin < BINS; bin++)
        deciles[bin] = quantile(set->values, count, (bin + 1.0) / BINS);
    for (size_t i = 0; i < count; i++) {
        int bin = 0;
        while (bin < BINS - 1 && seen[i].x > deciles[bin])
            bin++;
        cluster_sums_add(&xs[bin], seen[i].x);
        cluster_sums_add(&ys[bin], seen[i].y);
        for (bin = 0; bin < BINS && (i + 1 == count || seen[i + 1].cluster != seen[i].cluster); bin++)
            cluster_sums_end_cluster(&ys[bin]);
    }
    emit_open(out, "bins", '[');
    for (int bin = 0; bin < BINS; bin++) {
        if (!ys[bin].count)
            continue;
        emit_open(out, NULL, '{');
        emit_double(out, "x", cluster_sums_average(&xs[bin]));
        emit_long(out, "moves", (long)ys[bin].count);
        emit_bounds(out, cluster_sums_mean(&ys[bin]));
        emit_close(out, '}');
    }
    emit_close(out, ']');
}

/* Splits the moves into thirds by ply, and emits the decile bins of each third. */
static void emit_tertiles(const struct move_set *set, const double *x, struct str *out)
{
    size_t count = 0;
    double cuts[TERTILES + 1];
    for (size_t i = 0; i < set->count; i++)
        if (!isnan(x[i] + set->y[i]))
            set->values[count++] = set->moves[i].ply;
    for (int i = 0; i <= TERTILES; i++)
        cuts[i] = floor(quantile(set->values, count, (double)i / TERTILES)) - !i;
    emit_open(out, "by_ply_tertile", '[');
    for (int i = 0; i < TERTILES; i++) {
        if (cuts[i] == cuts[i + 1])
            continue;
        emit_open(out, NULL, '{');
        emit_double(out, "first_ply", cuts[i] + 1);
        emit_double(out, "last_ply", cuts[i + 1]);
        emit_bins(set, x, (struct ply_range){cuts[i], cuts[i + 1]}, out);
        emit_close(out, '}');
    }
    emit_close(out, ']');
}

/* Regressions */

/* Fits a linear mixed model of y on ln(clock) and ply, with a random intercept for each player. If `measure`
 * is not NULL, the number of legal moves and the measure are the third and fourth terms. */
static struct mixed_fit fit_mixed_model(const struct move_set *set, const double *measure)
{
    struct mixed_model model = {.terms = measure ? 4 : 2, .groups = set->players};
    for (size_t i = 0; i < set->count; i++) {
        const struct timed_move *move = &set->moves[i];
        const double x[] = {set->log_clock[i], move->ply, move->legal_moves, measure ? measure[i] : 0};
        if (!isnan(x[0] + x[3]))
            mixed_add(&model, set->player[i], x, set->y[i]);
    }
    return mixed_solve(&model);
}

/* A move's index with a grouping key, which is either the ply or one side of one game. */
struct keyed_move {
    uint64_t key;
    size_t move;
};

static int by_key(const void *left, const void *right)
{
    const struct keyed_move *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->move > b->move) - (a->move < b->move);
}

enum grouping { BY_PLY, BY_SIDE };

/* Returns all the moves, sorted by that key. The caller frees the array. */
static struct keyed_move *sort_by_group(const struct move_set *set, enum grouping grouping)
{
    struct keyed_move *sorted = xcalloc(set->count, sizeof *sorted);
    for (size_t i = 0; i < set->count; i++) {
        uint64_t ply = set->moves[i].ply;
        sorted[i] = (struct keyed_move){grouping == BY_PLY ? ply : 2 * (uint64_t)set->game[i] + ply % 2, i};
    }
    qsort(sorted, set->count, sizeof *sorted, by_key);
    return sorted;
}

/* Subtracts from each move's residual the median of y over the move's group. */
static void subtract_medians(const struct move_set *set, enum grouping grouping, double *residuals)
{
    struct keyed_move *sorted = sort_by_group(set, grouping);
    for (size_t first = 0, end = 0; first < set->count;) {
        size_t count = 0;
        for (; end < set->count && sorted[end].key == sorted[first].key; end++)
            if (!isnan(set->y[sorted[end].move]))
                set->values[count++] = set->y[sorted[end].move];
        for (double median = quantile(set->values, count, 0.5); first < end; first++)
            residuals[sorted[first].move] -= median;
    }
    free(sorted);
}

static void emit_elasticity(const struct move_set *set, const char *key, const double *y, struct str *out)
{
    size_t count = collect_observations(set, set->log_clock, y, ALL_PLIES);
    emit_estimate(out, key, fit_line(set->observations, count).slope);
}

static void emit_regressions(const struct move_set *set, struct str *out)
{
    double *residuals = xcalloc(set->count, sizeof *residuals);
    for (size_t i = 0; i < set->count; i++)
        residuals[i] = set->y[i];
    emit_elasticity(set, "elasticity", residuals, out);
    subtract_medians(set, BY_PLY, residuals);
    emit_elasticity(set, "elasticity_less_ply", residuals, out);
    subtract_medians(set, BY_SIDE, residuals);
    emit_elasticity(set, "elasticity_less_player", residuals, out);
    free(residuals);

    struct mixed_fit fit = fit_mixed_model(set, NULL);
    emit_estimate(out, "mixed_elasticity", fit.slopes[0]);
    emit_estimate(out, "mixed_ply_slope", fit.slopes[1]);
    emit_double(out, "player_deviation", fit.group_deviation);
    emit_double(out, "noise_deviation", fit.noise_deviation);
}

/* Fills set->observations with the moves at one ply, and returns their number. Both x and y are centred
 * within each time control, so that only clocks of the same time control are compared. */
static size_t collect_ply(const struct move_set *set, const struct keyed_move *keyed_move,
                          const struct keyed_move *end)
{
    struct observation *next = set->observations;
    for (struct observation *first = next; keyed_move < end;) {
        const struct timed_move *control = &set->moves[keyed_move->move];
        struct cluster_sums x = {0}, y = {0};
        for (; keyed_move < end && same_control(control, &set->moves[keyed_move->move]); keyed_move++)
            if (!isnan(set->log_clock[keyed_move->move])) {
                *next = (struct observation){set->log_clock[keyed_move->move], set->y[keyed_move->move], 0};
                cluster_sums_add(&x, next->x);
                cluster_sums_add(&y, next++->y);
            }
        for (; first < next; first++)
            first->x -= cluster_sums_average(&x), first->y -= cluster_sums_average(&y);
    }
    return next - set->observations;
}

/* Emits the premove rate at each ply, and the elasticity if the ply has over FEW_MOVES timed moves. A game
 * has one move at a ply, so these observations are independent and get a classical interval. */
static void emit_plies(const struct move_set *set, struct str *out)
{
    struct keyed_move *sorted = sort_by_group(set, BY_PLY);
    emit_open(out, "by_ply", '[');
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        double premoves = 0;
        for (; end < set->count && sorted[end].key == sorted[first].key; end++)
            premoves += set->moves[sorted[end].move].seconds == 0;
        size_t count = collect_ply(set, sorted + first, sorted + end);
        emit_open(out, NULL, '{');
        emit_long(out, "ply", (long)sorted[first].key);
        emit_long(out, "moves", (long)(end - first));
        emit_double(out, "premove_rate", premoves / (double)(end - first));
        if (count > FEW_MOVES)
            emit_estimate(out, "elasticity", fit_line(set->observations, count).classical_slope);
        emit_close(out, '}');
    }
    emit_close(out, ']');
    free(sorted);
}

/* Predictors */

/* The value of a predictor that every move has. */
static double predictor_value(const struct move_set *set, const struct timed_move *move,
                              enum predictor predictor)
{
    double unit = set->pooled ? move->base : 1; /* pooled clocks are fractions of the base time */
    const double values[VOC] = {move->clock / unit, move->opponent_clock / unit, move->ply, move->legal_moves,
                                move->pieces,       move->material / 100.0};
    return values[predictor];
}

/* Emits the members that only a measure has. set->observations must hold the measure's `count`
 * observations. */
static void emit_measure(const struct move_set *set, const struct predictor_values *series, const double *x,
                         size_t count, struct str *out)
{
    double largest = 0, above = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, set->values[i] = set->observations[i].x);
        above += set->values[i] > VOC_THRESHOLD;
    }
    char *source = xformat("{%s}", series->id);
    emit_raw(out, "source", source);
    free(source);
    if (series->predictor == VOC)
        emit_double(out, "positive_rate", above / (double)count);
    double width =
        series->predictor == ORACLE_STOP ? ceil((largest + 1) / HISTOGRAM_BINS) : 1.0 / HISTOGRAM_BINS;
    emit_histogram(set, count, width, predictors[series->predictor].max, out);
    emit_estimate(out, "adjusted_slope", fit_mixed_model(set, x).slopes[3]);
}

static void emit_predictor(const struct move_set *set, enum predictor predictor,
                           const struct predictor_values *series, const double *x, struct str *out)
{
    size_t count = collect_observations(set, x, set->y, ALL_PLIES);
    if (!count)
        return;
    struct cluster_sums sums = {0};
    for (size_t i = 0; i < count; i++)
        cluster_sums_add(&sums, set->observations[i].x);
    emit_open(out, NULL, '{');
    emit_string(out, "name", predictors[predictor].key);
    emit_long(out, "moves", (long)count);
    emit_double(out, "mean", cluster_sums_average(&sums));
    emit_estimate(out, "correlation", fit_line(set->observations, count).correlation);
    if (series)
        emit_measure(set, series, x, count, out);
    emit_bins(set, x, ALL_PLIES, out);
    if (predictor != PLY)
        emit_tertiles(set, x, out);
    emit_close(out, '}');
}

void times_emit_figures(const struct times *times, size_t first, size_t end, bool pooled, struct str *out)
{
    struct move_set set = move_set_new(times->moves + first, end - first, pooled);
    times_emit_counts(times, first, end, out);
    emit_durations(&set, out);
    emit_regressions(&set, out);
    emit_plies(&set, out);

    double *x = xcalloc(set.count, sizeof *x);
    emit_open(out, "predictors", '[');
    for (enum predictor p = 0; p < VOC; p++) {
        for (size_t i = 0; i < set.count; i++)
            x[i] = predictor_value(&set, &set.moves[i], p);
        emit_predictor(&set, p, NULL, x, out);
    }
    for (enum predictor p = VOC; p < PREDICTOR_COUNT; p++)
        for (size_t i = 0; i < times->series_count; i++)
            if (times->series[i].predictor == p)
                emit_predictor(&set, p, &times->series[i], times->series[i].values + first, out);
    emit_close(out, ']');
    free(x);
    move_set_free(&set);
}
