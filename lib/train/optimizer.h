/* The optimizer step: gradient clipping, the learning rate schedule, and AdamW or Muon. It follows the
 * conventions of PyTorch and of the Trainer in transformers. Parameters are one flat list, so a step is a few
 * operations. */
#pragma once

#include "train/muon.h"

#define OPTIMIZER_WORDS "adamw|muon"
enum optimizer_kind { OPTIMIZER_ADAMW, OPTIMIZER_MUON /* for the hidden matrices, and AdamW for the rest */ };

#define SCHEDULE_WORDS "linear|cosine|constant"
enum schedule { SCHEDULE_LINEAR, SCHEDULE_COSINE, SCHEDULE_CONSTANT };

struct optimizer_settings {
    double learning_rate, warmup_ratio, weight_decay;
    double max_grad_norm; /* 0 for no clipping */
    int schedule;
    double beta1, beta2;
    long warmup_steps;  /* the warm-up is the longer of this and warmup_ratio */
    double hold_ratio;  /* the share of the steps after which the rate begins to decay */
    double final_ratio; /* the final rate, as a share of the peak */
    int method;         /* an enum optimizer_kind */
};

struct optimizer {
    struct optimizer_settings settings;
    struct parameters *parameters;
    struct mat m, v; /* Adam's moments; under Muon, a hidden matrix has its momentum in m, and v stays 0 */
    struct muon muon;
    struct arena memory;
};

/* Allocates zeroed moments. Closing is safe after a failure, and on a zeroed optimizer. */
bool optimizer_open(struct optimizer *o, struct optimizer_settings settings, struct parameters *parameters,
                    struct error *err);
void optimizer_close(struct optimizer *o);

/* The number of warm-up steps in a run of that length; a ratio is rounded up. */
long optimizer_warmup(const struct optimizer_settings *settings, long steps);

/* The learning rate of a step, counting from 1. With any warm-up, the first step has a rate of 0. */
double optimizer_rate(const struct optimizer_settings *settings, long step, long steps);

/* Writes the gradient's sum of squares to `squares` (1,1), clips the gradient, updates the parameters, and
 * zeroes the gradient. Nothing here waits for the device. */
void optimizer_step(const struct optimizer *o, long step, double rate, struct mat squares);

/* Save and load the moments, as two files in a folder. */
#define ADAM_M_FILE "adam_m.safetensors"
#define ADAM_V_FILE "adam_v.safetensors"
bool optimizer_save(const struct optimizer *o, const char *folder, struct error *err);
bool optimizer_load(const struct optimizer *o, const char *folder, struct error *err);
