/* The figures of one time control, or of several pooled. Throughout, y is ln(seconds). */
#include <math.h>

#include "base/key_set.h"
#include "base/memory.h"
#include "report/times.h"
#include "stats/regression.h"

enum { BINS = 10, TERTILES = 3, HISTOGRAM_BINS = 20 };
static const double SOME_VOC = 0.005;

struct scope {
    const struct timed_move *moves;
    size_t count;
    bool pooled;
    size_t players;

    /* By move. A premove has a NAN for both logarithms. */
    double *y, *log_clock;
    uint32_t *game, *player; /* numbered from 0 */

    /* Scratch, for as many as there are moves. */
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

static void centre_within_controls(const struct scope *scope, double *values)
{
    for (size_t first = 0, end = 0; first < scope->count;) {
        struct cluster_sums tally = {0};
        for (; end < scope->count && same_control(&scope->moves[first], &scope->moves[end]); end++)
            cluster_sums_add(&tally, values[end]);
        for (; first < end; first++)
            values[first] -= cluster_sums_average(&tally);
    }
}

static struct scope scope_of(const struct timed_move *moves, size_t count, bool pooled)
{
    struct key_set players = players_of(moves, count);
    struct scope scope = {moves,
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
        scope.y[i] = moves[i].seconds > 0 ? log(moves[i].seconds) : NAN;
        scope.log_clock[i] = moves[i].seconds > 0 && moves[i].clock > 0 ? log(moves[i].clock) : NAN;
        scope.game[i] = i ? scope.game[i - 1] + (moves[i].game != moves[i - 1].game) : 0;
        scope.player[i] = key_set_rank(&players, moves[i].player);
    }
    if (pooled) {
        centre_within_controls(&scope, scope.y);
        centre_within_controls(&scope, scope.log_clock);
    }
    free(players.keys);
    return scope;
}

static void scope_free(struct scope *scope)
{
    free(scope->y);
    free(scope->log_clock);
    free(scope->game);
    free(scope->player);
    free(scope->observations);
    free(scope->values);
}

struct plies {
    double after, last;
};

static const struct plies ALL_PLIES = {-1, INFINITY};

/* Fills scope->observations with the moves of these plies that have both values, and returns their number. */
static size_t observe(const struct scope *scope, const double *x, const double *y, struct plies plies)
{
    size_t count = 0;
    for (size_t i = 0; i < scope->count; i++)
        if (!isnan(x[i] + y[i]) && scope->moves[i].ply > plies.after && scope->moves[i].ply <= plies.last)
            scope->observations[count++] = (struct observation){x[i], y[i], scope->game[i]};
    return count;
}

/* Distributions */

/* Of scope->values, in bins from each multiple of `width`. The last bin also takes a value at the `top` of
 * the range. */
static void emit_histogram(const struct scope *scope, size_t count, double width, double top, struct str *out)
{
    double low = INFINITY;
    long tallies[2 * HISTOGRAM_BINS] = {0}, used = 0;
    for (size_t i = 0; i < count; i++)
        low = fmin(low, scope->values[i] = floor(fmin(scope->values[i], top - width) / width + 1e-9));
    for (size_t i = 0; i < count; i++) {
        long bin = (long)fmin(scope->values[i] - low, LENGTH(tallies) - 1);
        tallies[bin]++;
        used = MAX(used, bin + 1);
    }
    emit_open(out, "histogram", '{');
    emit_double(out, "from", low * width);
    emit_double(out, "width", width);
    emit_open(out, "moves", '[');
    for (int bin = 0; bin < used; bin++)
        emit_long(out, NULL, tallies[bin]);
    emit_close(out, ']');
    emit_close(out, '}');
}

static void emit_durations(const struct scope *scope, struct str *out)
{
    size_t count = 0;
    for (size_t i = 0; i < scope->count; i++)
        if (scope->moves[i].seconds > 0)
            scope->values[count++] = scope->moves[i].seconds;
    emit_long(out, "timed_moves", (long)count);
    emit_double(out, "median_seconds", quantile(scope->values, count, 0.5));
    for (size_t i = 0; i < count; i++)
        scope->values[i] = log2(scope->values[i]);
    emit_histogram(scope, count, 1, INFINITY, out);
}

/* Mean y between the deciles of x. Equal values of x share a bin, so there may be fewer than ten. */
static void emit_bins(const struct scope *scope, const double *x, struct plies plies, struct str *out)
{
    const struct observation *seen = scope->observations;
    size_t count = observe(scope, x, scope->y, plies);
    double tops[BINS];
    struct cluster_sums xs[BINS] = {0}, ys[BINS] = {0};
    for (size_t i = 0; i < count; i++)
        scope->values[i] = seen[i].x;
    for (int bin = 0; bin < BINS; bin++)
        tops[bin] = quantile(scope->values, count, (bin + 1.0) / BINS);
    for (size_t i = 0; i < count; i++) {
        int bin = 0;
        while (bin < BINS - 1 && seen[i].x > tops[bin])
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

static void emit_tertiles(const struct scope *scope, const double *x, struct str *out)
{
    size_t count = 0;
    double cuts[TERTILES + 1];
    for (size_t i = 0; i < scope->count; i++)
        if (!isnan(x[i] + scope->y[i]))
            scope->values[count++] = scope->moves[i].ply;
    for (int i = 0; i <= TERTILES; i++)
        cuts[i] = floor(quantile(scope->values, count, (double)i / TERTILES)) - !i;
    emit_open(out, "by_ply_tertile", '[');
    for (int i = 0; i < TERTILES; i++) {
        if (cuts[i] == cuts[i + 1])
            continue;
        emit_open(out, NULL, '{');
        emit_double(out, "first_ply", cuts[i] + 1);
        emit_double(out, "last_ply", cuts[i + 1]);
        emit_bins(scope, x, (struct plies){cuts[i], cuts[i + 1]}, out);
        emit_close(out, '}');
    }
    emit_close(out, ']');
}

/* Regressions */

/* y on ln(clock) and ply, and given a `measure` also on legal moves and on that, with players' intercepts. */
static struct mixed_fit fit_players(const struct scope *scope, const double *measure)
{
    struct mixed_model model = {.terms = measure ? 4 : 2, .groups = scope->players};
    for (size_t i = 0; i < scope->count; i++) {
        const struct timed_move *move = &scope->moves[i];
        const double x[] = {scope->log_clock[i], move->ply, move->legal_moves, measure ? measure[i] : 0};
        if (!isnan(x[0] + x[3]))
            mixed_add(&model, scope->player[i], x, scope->y[i]);
    }
    return mixed_solve(&model);
}

/* The moves in runs of one key: of one ply, or of one side of one game. */
struct member {
    uint64_t key;
    size_t move;
};

static int by_key(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->move > b->move) - (a->move < b->move);
}

enum grouping { BY_PLY, BY_SIDE };

/* The caller frees them. */
static struct member *members_of(const struct scope *scope, enum grouping grouping)
{
    struct member *members = xcalloc(scope->count, sizeof *members);
    for (size_t i = 0; i < scope->count; i++) {
        uint64_t ply = scope->moves[i].ply;
        members[i] = (struct member){grouping == BY_PLY ? ply : 2 * (uint64_t)scope->game[i] + ply % 2, i};
    }
    qsort(members, scope->count, sizeof *members, by_key);
    return members;
}

static void subtract_medians(const struct scope *scope, enum grouping grouping, double *rest)
{
    struct member *members = members_of(scope, grouping);
    for (size_t first = 0, end = 0; first < scope->count;) {
        size_t count = 0;
        for (; end < scope->count && members[end].key == members[first].key; end++)
            if (!isnan(scope->y[members[end].move]))
                scope->values[count++] = scope->y[members[end].move];
        for (double median = quantile(scope->values, count, 0.5); first < end; first++)
            rest[members[first].move] -= median;
    }
    free(members);
}

static void emit_elasticity(const struct scope *scope, const char *key, const double *y, struct str *out)
{
    size_t count = observe(scope, scope->log_clock, y, ALL_PLIES);
    emit_estimate(out, key, fit_line(scope->observations, count).slope);
}

static void emit_regressions(const struct scope *scope, struct str *out)
{
    double *rest = xcalloc(scope->count, sizeof *rest);
    for (size_t i = 0; i < scope->count; i++)
        rest[i] = scope->y[i];
    emit_elasticity(scope, "elasticity", rest, out);
    subtract_medians(scope, BY_PLY, rest);
    emit_elasticity(scope, "elasticity_less_ply", rest, out);
    subtract_medians(scope, BY_SIDE, rest);
    emit_elasticity(scope, "elasticity_less_player", rest, out);
    free(rest);

    struct mixed_fit fit = fit_players(scope, NULL);
    emit_estimate(out, "mixed_elasticity", fit.slopes[0]);
    emit_estimate(out, "mixed_ply_slope", fit.slopes[1]);
    emit_double(out, "player_deviation", fit.group_deviation);
    emit_double(out, "noise_deviation", fit.noise_deviation);
}

/* Fills scope->observations with the moves of one ply, each less the means of its time control at that ply,
 * so that only like clocks are compared. Returns their number. */
static size_t observe_ply(const struct scope *scope, const struct member *member, const struct member *end)
{
    struct observation *next = scope->observations;
    for (struct observation *first = next; member < end;) {
        const struct timed_move *leader = &scope->moves[member->move];
        struct cluster_sums x = {0}, y = {0};
        for (; member < end && same_control(leader, &scope->moves[member->move]); member++)
            if (!isnan(scope->log_clock[member->move])) {
                *next = (struct observation){scope->log_clock[member->move], scope->y[member->move], 0};
                cluster_sums_add(&x, next->x);
                cluster_sums_add(&y, next++->y);
            }
        for (; first < next; first++)
            first->x -= cluster_sums_average(&x), first->y -= cluster_sums_average(&y);
    }
    return next - scope->observations;
}

/* A game has one move at a ply, so these are independent. */
static void emit_plies(const struct scope *scope, struct str *out)
{
    struct member *members = members_of(scope, BY_PLY);
    emit_open(out, "by_ply", '[');
    for (size_t first = 0, end = 0; first < scope->count; first = end) {
        double premoves = 0;
        for (; end < scope->count && members[end].key == members[first].key; end++)
            premoves += scope->moves[members[end].move].seconds == 0;
        size_t count = observe_ply(scope, members + first, members + end);
        emit_open(out, NULL, '{');
        emit_long(out, "ply", (long)members[first].key);
        emit_long(out, "moves", (long)(end - first));
        emit_double(out, "premove_rate", premoves / (double)(end - first));
        if (count > FEW_MOVES)
            emit_estimate(out, "elasticity", fit_line(scope->observations, count).classical_slope);
        emit_close(out, '}');
    }
    emit_close(out, ']');
    free(members);
}

/* Predictors */

static double value_of(const struct scope *scope, const struct timed_move *move, enum predictor predictor)
{
    double unit = scope->pooled ? move->base : 1; /* clocks of unlike games compare as shares */
    const double values[VOC] = {move->clock / unit, move->opponent_clock / unit, move->ply, move->legal_moves,
                                move->pieces,       move->material / 100.0};
    return values[predictor];
}

/* What only a measure has. Its `count` observations are in place. */
static void emit_measure(const struct scope *scope, const struct predictor_values *series, const double *x,
                         size_t count, struct str *out)
{
    double most = 0, above = 0;
    for (size_t i = 0; i < count; i++) {
        most = fmax(most, scope->values[i] = scope->observations[i].x);
        above += scope->values[i] > SOME_VOC;
    }
    char *source = xformat("{%s}", series->id);
    emit_raw(out, "source", source);
    free(source);
    if (series->predictor == VOC)
        emit_double(out, "positive_rate", above / (double)count);
    double width =
        series->predictor == ORACLE_STOP ? ceil((most + 1) / HISTOGRAM_BINS) : 1.0 / HISTOGRAM_BINS;
    emit_histogram(scope, count, width, predictors[series->predictor].most, out);
    emit_estimate(out, "adjusted_slope", fit_players(scope, x).slopes[3]);
}

static void emit_predictor(const struct scope *scope, enum predictor predictor,
                           const struct predictor_values *series, const double *x, struct str *out)
{
    size_t count = observe(scope, x, scope->y, ALL_PLIES);
    if (!count)
        return;
    struct cluster_sums tally = {0};
    for (size_t i = 0; i < count; i++)
        cluster_sums_add(&tally, scope->observations[i].x);
    emit_open(out, NULL, '{');
    emit_string(out, "name", predictors[predictor].key);
    emit_long(out, "moves", (long)count);
    emit_double(out, "mean", cluster_sums_average(&tally));
    emit_estimate(out, "correlation", fit_line(scope->observations, count).correlation);
    if (series)
        emit_measure(scope, series, x, count, out);
    emit_bins(scope, x, ALL_PLIES, out);
    if (predictor != PLY)
        emit_tertiles(scope, x, out);
    emit_close(out, '}');
}

void times_emit_figures(const struct times *times, size_t first, size_t end, bool pooled, struct str *out)
{
    struct scope scope = scope_of(times->moves + first, end - first, pooled);
    times_emit_counts(times, first, end, out);
    emit_durations(&scope, out);
    emit_regressions(&scope, out);
    emit_plies(&scope, out);

    double *x = xcalloc(scope.count, sizeof *x);
    emit_open(out, "predictors", '[');
    for (enum predictor p = 0; p < VOC; p++) {
        for (size_t i = 0; i < scope.count; i++)
            x[i] = value_of(&scope, &scope.moves[i], p);
        emit_predictor(&scope, p, NULL, x, out);
    }
    for (enum predictor p = VOC; p < PREDICTOR_COUNT; p++)
        for (size_t i = 0; i < times->series_count; i++)
            if (times->series[i].predictor == p)
                emit_predictor(&scope, p, &times->series[i], times->series[i].values + first, out);
    emit_close(out, ']');
    free(x);
    scope_free(&scope);
}
