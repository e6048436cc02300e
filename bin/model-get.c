#include "base/filter.h"
#include "model/config.h"
#include "model/source.h"
#include "text/tokenizer.h"

/* The weights come last, so that a model that cannot be used costs no large download. */
static bool get(struct model_source *source, const char *name, const char *revision, struct error *err)
{
    struct model_config config;
    if (!model_source_open(source, name, revision, err) || !model_config_load(&config, source->folder, err))
        return false;
    struct tokenizer *tokenizer = tokenizer_open(source->folder, err);
    tokenizer_close(tokenizer);
    return !err->failed && model_source_get_weights(source, err);
}

int main(int argc, char **argv)
{
    struct filter filter = {.unit = "model"};
    const char *model = NULL, *revision = NULL;
    const struct option options[] = {OPT_MODEL(&model), OPT_REVISION(&revision), OPT_MANIFEST(&filter),
                                     OPT_END};
    struct command command = {
        .name = "model-get",
        .operands = "[NAME]",
        .summary =
            "Fetch a model into the Hugging Face cache, and say where it is. NAME is short for --model.",
        .example = "model-get HuggingFaceTB/SmolLM2-135M | jq -r .folder",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (command.files.count > 1 || (!command.files.count && !model))
        usage_error("name one model");

    struct error err = {0};
    struct model_source source;
    if (!get(&source, command.files.count ? command.files.items[0] : model, revision, &err))
        die("%s", err.message);
    filter.read++;

    struct str line = {0};
    emit_open(&line, NULL, '{');
    model_source_emit(&source, &line);
    emit_close(&line, '}');
    emit_raw(&filter.facts, "model", line.data);
    str_putc(&line, '\n');
    filter_write_text(&filter, line.data, line.length, 1);
    str_free(&line);
    model_source_close(&source);
    return filter_end(&filter);
}
