/* AdamW or Muon, with clipping and a schedule, by the conventions of PyTorch and the transformers Trainer. */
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
    long warmup_steps;  /* at the least */
    double hold_ratio;  /* the share of the steps before which the rate does not fall */
    double final_ratio; /* of the highest rate, to which it falls */
    int method;
};

struct optimizer { /* zeroed at first */
    struct optimizer_settings settings;
    struct parameters *parameters;
    struct mat m, v; /* under Muon a hidden matrix has its momentum in m, and v stays zero */
    struct muon muon;
    struct arena memory;
};

bool optimizer_open(struct optimizer *o, struct optimizer_settings settings, struct parameters *parameters,
                    struct error *err);
void optimizer_close(struct optimizer *o);

long optimizer_warmup(const struct optimizer_settings *settings, long steps);

/* Steps count from 1. With any warm-up, the first has a rate of 0. */
double optimizer_rate(const struct optimizer_settings *settings, long step, long steps);

/* Writes the gradient's sum of squares, clips it, updates the parameters, and zeroes it; all on the device.
 */
void optimizer_step(const struct optimizer *o, long step, double rate, struct mat squares);

/* The moments, as two files in a folder. */
#define ADAM_M_FILE "adam_m.safetensors"
#define ADAM_V_FILE "adam_v.safetensors"
bool optimizer_save(const struct optimizer *o, const char *folder, struct error *err);
bool optimizer_load(const struct optimizer *o, const char *folder, struct error *err);
