/* model-get: downloads a model ahead of its use, and writes one record with its folder. */
#include "model/model.h"
#include "stream/filter.h"

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "model"};
    const char *name = NULL, *revision = NULL;
    const struct option options[] = {OPT_MODEL(&name), OPT_REVISION(&revision), OPT_MANIFEST(&filter),
                                     OPT_END};
    struct command command = {
        .name = "model-get",
        .operands = "[NAME]",
        .summary =
            "Download a model to the Hugging Face cache, and report its folder. NAME is short for --model.",
        .example = "model-get HuggingFaceTB/SmolLM2-135M | jq -r .folder",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (command.files.count > 1 || (!command.files.count && !name))
        usage_error("name one model");
    if (command.files.count)
        command_refuse(&command, "model", "when NAME is given");

    struct error err = {0};
    struct model *model = model_open(command.files.count ? command.files.items[0] : name, revision, &err);
    if (!model || !model_source_get_weights(&model->source, &err))
        die("%s", err.message);
    filter.read++;

    struct str line = {0};
    emit_open(&line, NULL, '{');
    model_source_emit(&model->source, &line);
    emit_close(&line, '}');
    emit_raw(&filter.facts, "model", line.data);
    str_putc(&line, '\n');
    filter_write_text(&filter, line.data, line.length, 1);
    str_free(&line);
    model_close(model);
    return filter_end(&filter);
}
