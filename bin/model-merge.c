#include "base/memory.h"
#include "base/parallel_map.h"
#include "compute/backend.h"
#include "merge/merge.h"
#include "model/source.h"
#include "text/prompt.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "positions"};
    struct merge_settings s = {.model = {MODEL_DEFAULTS, .jobs = processor_count()}, .dtype = F32};
    const struct option options[] = {
        OPT_STRING("adapter", &s.model.adapter, "NAME", "a LoRA adapter's folder, or its name on the hub"),
        OPT_MODEL(&s.model.model),
        OPT_REVISION(&s.model.revision),
        OPT_STRING("out", &s.out, "DIR", "the folder to make"),
        OPT_CHOICE("dtype", &s.dtype, PRECISION_WORDS,
                   "of the weights; bf16 is half the size, and erases part of the tuning"),
        OPT_PROMPT(&s.model.prompt),
        OPT_LIST("report", &s.reports, "FILE", "report's JSON, for the model card's figures"),
        OPT_STRING("positions", &s.positions, "FILE",
                   "measure the rounding on these (default: a few built in)"),
        OPT_FLAG("skip-check", &s.skip_check, "do not measure it, and so never hold the model in memory"),
        OPT_CHOICE("device", &s.model.device, DEVICE_WORDS, "where it is measured"),
        OPT_SIZE("memory-limit", &s.model.memory_limit, "the most memory to plan for, such as 4G"),
        OPT_JOBS(&s.model.jobs, "threads"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "model-merge",
        .operands = "",
        .summary = "Write a base model and its adapter as one Hugging Face folder, with a model card.",
        .example = "model-merge --adapter run/final --out my-model",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!s.model.adapter || !s.out || !*s.out || command.files.count)
        usage_error("give --adapter and --out, and no operand");
    if (s.skip_check)
        command_refuse(&command, "positions|limit|skip-bad|device|memory-limit", "with --skip-check");
    else if (!s.positions)
        command_refuse(&command, "limit|skip-bad", "without --positions");
    else
        command.files = (struct string_list){&s.positions, 1};

    struct error err = {0};
    if (!model_merge(&s, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
