/* tokenize-pack: turns labelled positions into token records. The work is in text/packer.h. */
#include <stdlib.h>

#include "model/chat_template.h"
#include "text/packer.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct packer p = {.target = TARGET_FIRST_PRESENT, .multipv = 3, .max_tokens = 256};
    const char *name = NULL, *revision = NULL, *prompt = NULL;
    bool chat = false;
    const struct option options[] = {
        OPT_MODEL(&name),
        OPT_REVISION(&revision),
        OPT_CHOICE("objective", &p.objective, OBJECTIVE_WORDS,
                   "learn the best move, or distill a teacher's scores"),
        OPT_LONG("multipv", &p.multipv, 1, MAX_ANSWERS, "the maximum number of moves in a multipv record"),
        OPT_CHOICE("target", &p.target, TARGET_WORDS,
                   "the field with the moves to learn (default: the first present)"),
        OPT_PROMPT(&prompt),
        OPT_CHAT(&chat),
        OPT_LONG("max-tokens", &p.max_tokens, 1, MAX_SEQ_LEN,
                 "refuse a record whose prompt and answer are longer"),
        OPT_FLAG("show", &p.show, "print tokens as text, answers in brackets; --limit counts those shown"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "tokenize-pack",
        .operands = "[FILE...]",
        .summary = "Add the token ids of a prompt and its answers to each labelled position, for lora-train.",
        .example = "tokenize-pack --model HuggingFaceTB/SmolLM2-135M --objective multipv data.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!name)
        usage_error("--model is needed");
    if (p.objective == OBJECTIVE_HARD)
        command_refuse(&command, "multipv", "without --objective multipv");
    else if (p.target != TARGET_FIRST_PRESENT && p.target != TARGET_TEACHER && p.target != TARGET_SCORES)
        command_refuse(&command, "multipv", "to a --target that has one move");
    if (p.target == TARGET_SCORES && command_source(&command, "multipv") == FROM_DEFAULT)
        p.multipv = MAX_ANSWERS;

    struct error err = {0};
    struct model *model = model_open(name, revision, &err);
    char *template = model && model_check_pretrained(model, &err)
                         ? model_source_template(&model->source, prompt, NULL, &err)
                         : NULL;
    if (!template || (chat && !model_apply_chat_template(model, &template, &err)) ||
        !model_prepare_for_template(model, template, &err))
        die("%s", err.message);
    p.encoder = model_prompt_encoder(model, template);

    emit_open(&filter.facts, "model", '{');
    model_source_emit(&model->source, &filter.facts);
    emit_close(&filter.facts, '}');
    packer_run(&p, &filter);
    model_close(model);
    free(template);
    return filter_end(&filter);
}
