#include "train/lora.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct lora_settings s = {
        .objective = -1,
        .teacher_temperature = 100,
        .policy = {PACKING_ISOLATED, LOSS_CHUNKED, .hard_weight = 0.5, .student_temperature = 1},
        .loop = {LOOP_DEFAULTS},
        .device = -1,
        .precision = -1,
    };
    const struct option options[] = {
        OPT_MODEL(&s.model),
        OPT_REVISION(&s.revision),
        OPT_STRING("adapter", &s.adapter, "NAME", "begin a new run from this adapter, local or on the hub"),
        OPT_LONG("rank", &s.rank, 1, MAX_RANK, "of a new adapter (default: 16)"),
        OPT_DOUBLE("alpha", &s.alpha, 1e-6, 1e6, "a new adapter is scaled by alpha / rank (default: 32)"),
        OPT_LOOP(&s.loop),
        OPT_CHOICE("objective", &s.objective, OBJECTIVE_WORDS, "what to learn (default: as the records say)"),
        OPT_DOUBLE("teacher-temperature", &s.teacher_temperature, 1e-3, 1e9,
                   "multipv: divides the scores, in centipawns"),
        OPT_DOUBLE("student-temperature", &s.policy.student_temperature, 1e-3, 1e3,
                   "multipv: divides the answers' log-probabilities"),
        OPT_DOUBLE("hard-weight", &s.policy.hard_weight, 0, 1, "multipv: the best move's share of the loss"),
        OPT_CHOICE("packing", &s.policy.packing, PACKING_WORDS,
                   "share no tokens, equal prefixes, or attention"),
        OPT_CHOICE("loss", &s.policy.loss, LOSS_WORDS, "score the vocabulary in blocks, or all at once"),
        OPT_LONG("micro-batch", &s.micro_batch, 1, 65536,
                 "positions a pass; a step accumulates its passes (default: up to 16)"),
        OPT_FLAG("recompute", &s.recompute, "compute activations twice, instead of keeping them"),
        OPT_SIZE("memory-limit", &s.memory_limit, "the most memory to plan for, such as 4G"),
        OPT_CHOICE("device", &s.device, DEVICE_WORDS, "where the model runs"),
        OPT_CHOICE("precision", &s.precision, PRECISION_WORDS, "of the arithmetic (default: the faster)"),
        OPT_JOBS(&s.jobs, "threads (default: one a processor)"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "lora-train",
        .operands = "[FILE...]",
        .summary = "Train a LoRA adapter on token records, and write a record a step.",
        .example =
            "lora-train --model HuggingFaceTB/SmolLM2-135M --epochs 5 --out run tokens.jsonl > steps.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!s.model && !s.adapter)
        usage_error("which model? Give --model or --adapter");
    if (!s.loop.out)
        usage_error("where should the adapter go? Give --out");

    struct error err = {0};
    if (!lora_train(&s, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
