#include "model/chat_template.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "text/chat.h"

#define JINJA_FILE "chat_template.jinja"
#define CONFIG_FILE "tokenizer_config.json"

/* Leaves `jinja` empty if the model has none. */
static bool read_jinja(struct model_source *source, struct str *jinja, struct error *err)
{
    if (!model_source_get_optional(source, JINJA_FILE, err) ||
        !model_source_get_optional(source, CONFIG_FILE, err))
        return false;
    char *own = xformat("%s/" JINJA_FILE, source->folder),
         *config = xformat("%s/" CONFIG_FILE, source->folder);
    struct json_doc doc = {0};
    if (file_exists(own)) {
        file_read_text(own, jinja, err);
    } else if (file_exists(config) && json_load(&doc, config, err)) {
        struct json value = json_get(json_root(&doc), "chat_template");
        if (json_present(value) && !json_string(value, jinja))
            error_set(err, "%s: a chat_template that is not one text is not supported", config);
    }
    json_free(&doc);
    free(own);
    free(config);
    return !err->failed;
}

/* The one of the model's end ids that ends a turn, or -1. */
static int turn_end_id(const struct model *model, const struct chat *chat)
{
    struct str name = {0};
    int id = -1;
    for (int i = 0; id < 0 && i < model->source.end_count; i++) {
        str_clear(&name);
        tokenizer_decode(model->tokenizer, model->source.end_ids[i], &name);
        if (!strcmp(name.data, chat->end))
            id = model->source.end_ids[i];
    }
    str_free(&name);
    return id;
}

bool model_ends_turns(const struct model *model)
{
    for (const struct chat *chat = NULL; model->tokenizer && (chat = chat_next(chat));)
        if (turn_end_id(model, chat) >= 0)
            return true;
    return false;
}

struct prompt_encoder model_prompt_encoder(const struct model *model, const char *template)
{
    const struct chat *chat = model->tokenizer ? chat_of(template) : NULL;
    int end_id = chat ? turn_end_id(model, chat) : -1;
    return (struct prompt_encoder){model->tokenizer, template,
                                   end_id < 0 ? model->source.end_ids[0] : end_id};
}

static const struct chat *find_chat(struct model *model, struct error *err)
{
    struct str jinja = {0};
    const struct chat *chat = NULL;
    if (read_jinja(&model->source, &jinja, err)) {
        if (!jinja.length)
            error_set(err, "it has no chat template, in " JINJA_FILE " or " CONFIG_FILE);
        else if (!(chat = chat_recognise(jinja.data)))
            error_set(
                err,
                "its chat template is not supported, only those of SmolLM2, Qwen2.5, Qwen3 and Llama 3.2; "
                "write it out in a file for --prompt");
        else if (turn_end_id(model, chat) < 0)
            error_set(err, "its eos_token_id is not %s, so it is no instruct model", chat->end);
    }
    str_free(&jinja);
    return err->failed ? NULL : chat;
}

bool model_apply_chat_template(struct model *model, char **template, struct error *err)
{
    if (chat_of(*template))
        return true;
    const struct chat *chat = find_chat(model, err);
    if (!chat)
        return fail_in(err, "--chat: %s", model->source.name);
    struct str framed = {0};
    str_printf(&framed, "%s%s%s", chat->before, *template, chat->after);
    chat_trim(chat, &framed);
    free(*template);
    *template = framed.data;
    return template_check(*template, err);
}
