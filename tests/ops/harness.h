/* For checking a back end against plain loops in double precision: matrices with a twin of doubles on the
 * host, and a margin that shows overruns. A case draws its sizes and values from rig.rng, and so can be run
 * again elsewhere. */
#pragma once

#include "../unit/check.h"
#include "base/hash.h"
#include "base/memory.h"
#include "compute/backend.h"

/* Qwen3-0.6B, and a step of eight positions. */
enum {
    ROWS = 537,
    HEAD_ROWS = 104,
    WIDTH = 1024,
    MLP = 3072,
    HEADS = 16,
    KEY_HEADS = 8,
    HEAD_DIM = 128,
    RANK = 16
};

/* The board model, and a few dozen boards. */
enum { BOARDS = 70, SQUARES = 64, BOARD_WIDTH = 96, BOARD_HEADS = 6 };

extern struct rig {
    struct backend *be;
    struct rng rng;
    int real;        /* which case at real sizes this is, from 1; 0 for awkward ones */
    bool lacks_bf16; /* the device under test */
} rig;

/* The results of a case on one back end. */
struct results {
    struct result {
        float value, slack;
    } * values;
    size_t count, capacity;
};

/* Runs a case, and collects what AGREES saw. Unless `peer` is NULL, AGREES also compares with those. */
void rig_run(void (*one_case)(void), uint64_t seed, struct results *got, const struct results *peer);

struct dx_cast {
    struct mat mat, whole;
    double *values;
    int rows, cols;
    double *slack; /* NULL, or a further tolerance for each element */
};

#define AT(dx_cast, row, col) (dx_cast).values[(long)(row) * (dx_cast).cols + (col)]
#define OP(name, ...) rig.be->ops->name(rig.be, __VA_ARGS__)
#define TIGHT 1e-5

/* Both are zeroed, and last as long as the case. */
void *scratch(size_t count, size_t size) NEVER_NULL;
struct mat on_device(enum dtype type, int rows, int cols);

int below(int bound);
int sized(int awkward_bound,
          int real); /* an awkward size is mostly small, and now and then past the kernels' blocks */
enum dtype either_type(void);
double rounded(double x, enum dtype type);

struct dx_cast random_twin(enum dtype type, int rows, int cols, double scale);
void twin_upload(struct dx_cast t);
void in_place(struct dx_cast *out, struct dx_cast in);
int *draw_runs(int count, int longest, int start);
struct mat list_of(enum dtype type, const void *values, int count);
void fetch(void *host, struct mat from);

struct random_dropout {
    struct dropout op;
    uint32_t seed;
};

struct random_dropout random_dropout(float rate);
double dropout_gain(const struct random_dropout *d, int row,
                    int col); /* what that element is multiplied by */

/* Does the device hold the twin's values, to `tolerance` of the largest and its own type's rounding? */
#define AGREES(dx_cast, tolerance) agrees(dx_cast, tolerance, #dx_cast, __FILE__, __LINE__)
bool agrees(struct dx_cast t, double tolerance, const char *name, const char *file, int line);

/* Each with its number of awkward cases and of real ones. */
#define EACH_CASE(X)                                        \
    X(matmul_sums_products_of_any_layout, 150, 6)           \
    X(matmul_sums_products_of_whole_squares, 12, 0)         \
    X(matmul_sums_a_weights_gradient_over_many_rows, 8, 1)  \
    X(matmul_is_as_exact_for_any_size_of_row, 20, 0)        \
    X(rows_are_copied_gathered_scattered_and_zeroed, 30, 1) \
    X(rows_are_added_by_an_index_that_repeats, 16, 2)       \
    X(many_matrices_are_copied_at_once, 6, 1)               \
    X(rmsnorm_and_its_gradient, 24, 1)                      \
    X(layernorm_and_its_gradients, 16, 1)                   \
    X(dropout_keeps_its_share_and_the_mean, 12, 1)          \
    X(gelu_and_its_gradient, 12, 1)                         \
    X(relu_and_its_gradient, 8, 1)                          \
    X(gru_and_its_gradients, 12, 1)                         \
    X(runs_of_rows_are_attended_to, 14, 1)                  \
    X(additive_scores_and_their_gradients, 12, 1)           \
    X(a_list_is_added_to_every_row_of_a_product, 8, 0)      \
    X(divergence_and_its_gradient, 10, 1)                   \
    X(pair_scores_and_their_gradients, 10, 1)               \
    X(rope_and_its_gradient, 30, 1)                         \
    X(swiglu_and_its_gradient, 16, 1)                       \
    X(attention_and_its_gradient_follow_the_tree, 40, 2)    \
    X(a_pass_over_some_slots_sees_their_ancestors, 30, 1)   \
    X(attention_in_a_tree_takes_a_bias_and_dropout, 8, 0)   \
    X(attention_in_groups_looks_both_ways, 12, 4)           \
    X(softmax_in_blocks_is_the_whole_softmax, 30, 1)        \
    X(a_nan_among_the_logits_is_not_lost, 20, 1)            \
    X(policy_loss_and_its_gradient, 12, 1)                  \
    X(adamw_clips_by_the_sum_of_squares, 12, 1)             \
    X(blend_scales_and_clips, 12, 1)

#define DECLARE_CASE(name, awkward, real) void name(void);
EACH_CASE(DECLARE_CASE)
