/* The training loop, for any learner: shuffled batches, a record a step, validation and checkpoints. */
#pragma once

#include "stream/filter.h"
#include "train/checkpoint.h"

struct loop_settings {
    const struct command *command; /* that they came from */
    const char *out, *resume_from;
    long epochs, max_steps, batch_size, seed;
    struct optimizer_settings optimizer;
    long save_every, eval_every, eval_limit, keep; /* these change no weight */
    bool keeps_best; /* in OUT/best; with nothing to validate on, that is the last step */
};

// clang-format off
#define LOOP_DEFAULTS .epochs = 1, .batch_size = 8, .seed = DEFAULT_SEED, .eval_limit = 1000, \
    .optimizer = {.learning_rate = 2e-4, .warmup_ratio = 0.05, .max_grad_norm = 1, .beta1 = 0.9, .beta2 = 0.999}

#define OPT_LOOP(s) \
    OPT_STRING("out", &(s)->out, "DIR", "the run's folder; a rerun resumes from it"), \
    OPT_LONG("epochs", &(s)->epochs, 1, 1e6, "passes over the training records"), \
    OPT_LONG("max-steps", &(s)->max_steps, 1, 1e12, "take exactly N steps, instead of --epochs"), \
    OPT_LONG("batch-size", &(s)->batch_size, 1, 65536, "training records a step"), \
    OPT_CHOICE("optimizer", &(s)->optimizer.method, OPTIMIZER_WORDS, "for the matrices inside the blocks"), \
    OPT_DOUBLE("learning-rate", &(s)->optimizer.learning_rate, 0, 1e38, "at its highest"), \
    OPT_DOUBLE("warmup-ratio", &(s)->optimizer.warmup_ratio, 0, 1, "the share of steps over which the rate rises"), \
    OPT_CHOICE("schedule", &(s)->optimizer.schedule, SCHEDULE_WORDS, "what the rate does after that"), \
    OPT_DOUBLE("weight-decay", &(s)->optimizer.weight_decay, 0, 1e3, "as in AdamW"), \
    OPT_DOUBLE("max-grad-norm", &(s)->optimizer.max_grad_norm, 0, 1e9, "clip the gradient to this; 0 not to"), \
    OPT_SEED(&(s)->seed), \
    OPT_LONG("save-every", &(s)->save_every, 1, 1e12, "steps between checkpoints (default: 25, more in a long run)"), \
    OPT_LONG("keep", &(s)->keep, 1, 1e9, "keep only the last N checkpoints"), \
    OPT_LONG("eval-every", &(s)->eval_every, 1, 1e12, "steps between validations (default: as for checkpoints)"), \
    OPT_LONG("eval-limit", &(s)->eval_limit, 0, 1e9, "validate on at most N records"), \
    OPT_STRING("resume-from", &(s)->resume_from, "DIR", "go on from this checkpoint, unless --out has a later one")
// clang-format on

/* As command_refuse, for a new run. One that resumes must be given the options that it began with. */
void loop_refuse(const struct loop_settings *settings, const char *names, const char *condition);
void loop_refuse_unused(const struct loop_settings *settings); /* those of OPT_LOOP that others disable */

/* Call this before any work: it refuses an `out` in which the run would replace what it did not write. */
bool loop_check_out(const struct loop_settings *settings, struct error *err);

long loop_steps(const struct loop_settings *settings, int training_examples);

/* Emits those that shape the weights into an open object. */
void loop_settings_emit(const struct loop_settings *settings, struct str *out);

struct loop {
    const struct loop_settings *settings;
    const char *identity; /* a JSON object of all that shapes the weights */
    struct trainable *trainable;
    const struct optimizer *optimizer;
    const struct checkpoint *start;
    const char *earlier_runs; /* as in struct checkpoint_writer */
};

/* Writes every step's record, a resumed run's earlier ones too, and emits totals into the object open in
 * `facts`. On SIGINT or SIGTERM it finishes the step, saves, and ends the process by that signal. */
bool loop_run(const struct loop *loop, struct filter *filter, struct str *facts, struct error *err);
