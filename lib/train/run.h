/* What a run of lora-train and one of model-train have in common, from their options to the last step. */
#pragma once

#include "train/lm_objective.h"
#include "train/loop.h"

/* What was not given is NULL, 0, or for a choice -1. */
struct run_settings {
    const char *model, *revision;
    int objective;
    double teacher_temperature;
    struct lm_objective_settings policy;
    struct loop_settings loop;

    int device, precision;
    long jobs, micro_batch;
    bool recompute;
    long memory_limit;
};

// clang-format off
#define RUN_DEFAULTS .objective = -1, .teacher_temperature = 100, .device = -1, .precision = -1, \
    .policy = {PACKING_ISOLATED, LOSS_CHUNKED, .hard_weight = 0.5, .student_temperature = 1}

#define OPT_MULTIPV(s) \
    OPT_DOUBLE("teacher-temperature", &(s)->teacher_temperature, 1e-3, 1e9, "multipv: divides the scores, in centipawns"), \
    OPT_DOUBLE("student-temperature", &(s)->policy.student_temperature, 1e-3, 1e3, "multipv: divides the answers' log-probabilities"), \
    OPT_DOUBLE("hard-weight", &(s)->policy.hard_weight, 0, 1, "multipv: the best move's share of the loss"), \
    OPT_DOUBLE("mass-weight", &(s)->policy.mass_weight, 0, 1e3, "multipv: of a term for writing any of the teacher's moves")

#define OPT_HARDWARE(s) \
    OPT_LONG("micro-batch", &(s)->micro_batch, 1, 65536, "positions a pass; a step accumulates its passes (default: what suits)"), \
    OPT_FLAG("recompute", &(s)->recompute, "compute activations twice, instead of keeping them"), \
    OPT_SIZE("memory-limit", &(s)->memory_limit, "the most memory to plan for, such as 4G"), \
    OPT_CHOICE("device", &(s)->device, DEVICE_WORDS, "where the model runs"), \
    OPT_CHOICE("precision", &(s)->precision, PRECISION_WORDS, "of the arithmetic (default: the faster that keeps the weights)"), \
    OPT_JOBS(&(s)->jobs, "threads (default: one a processor)")
// clang-format on

struct run { /* zeroed at first, but for the settings; it owns the rest */
    const struct run_settings *settings;
    struct backend *be;
    struct model *model;
    struct dataset data;
    struct str identity; /* the caller's own members of that object; run_plan adds the rest */
    struct adapter *adapter;
    struct str earlier_runs; /* those that made the adapter that it begins from, as a JSON array; or empty */

    /* From run_plan. */
    struct checkpoint start;
    struct train_plan plan;

    /* Private. */
    struct optimizer optimizer;
    struct trainable *trainable;
};

/* Refuses the options of OPT_MULTIPV if the objective is hard. A negative one is not known yet. */
void run_refuse_multipv(const struct run_settings *settings, int objective);

/* Given the back end, the loaded model and the data, finds where to resume and how to compute. */
bool run_plan(struct run *run, int default_micro_batch, struct error *err);

/* Trains the adapter, or with none the model. Writes the steps' records, and emits the manifest's facts. */
bool run_train(struct run *run, struct filter *filter, struct error *err);

void run_close(struct run *run);
