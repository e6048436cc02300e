#include "text/chat.h"

#include <string.h>

#include "base/memory.h"

#define START "<|im_start|>"
#define END "<|im_end|>"
#define USER "user\n"
#define ASSISTANT END "\n" START "assistant\n"
#define SMOLLM_SYSTEM \
    START "system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face" END "\n"
#define QWEN2_SYSTEM "You are Qwen, created by Alibaba Cloud. You are a helpful assistant."

/* The date is the one that Llama's template gives when it has no clock, so that results repeat. */
#define LLAMA_END "<|eot_id|>"
#define LLAMA_KNOWS "Cutting Knowledge Date: December 2023"
#define LLAMA_SYSTEM \
    "<|start_header_id|>system<|end_header_id|>\n\n" LLAMA_KNOWS "\nToday Date: 26 Jul 2024\n\n" LLAMA_END
#define LLAMA_USER "<|start_header_id|>user<|end_header_id|>"
#define LLAMA_ASSISTANT "<|start_header_id|>assistant<|end_header_id|>"

/* The marks are the parts of the Jinja that write the system's turn, the user's, and the cue, which is its
 * end. The rest, about tools and earlier replies, differs between a family's releases. */
static const struct chat chats[] = {
    {SMOLLM_SYSTEM START USER, ASSISTANT, END,
     .marks = {"{% if loop.first and messages[0]['role'] != 'system' %}{{ '" SMOLLM_SYSTEM "' }}{% endif %}",
               "{{'" START "' + message['role'] + '\n' + message['content'] + '" END "' + '\n'}}{% endfor %}",
               "{% if add_generation_prompt %}{{ '" START "assistant\n' }}{% endif %}"}},
    {START USER, ASSISTANT "<think>\n\n</think>\n\n", END,
     .marks = {"{%- else %}\n    {%- if messages[0].role == 'system' %}\n"
               "        {{- '" START "system\\n' + messages[0].content + '" END "\\n' }}\n"
               "    {%- endif %}\n{%- endif %}\n",
               "and not loop.first) %}\n        {{- '" START "' + message.role + '\\n' + ",
               "{%- if add_generation_prompt %}\n    {{- '" START "assistant\\n' }}\n"
               "    {%- if enable_thinking is defined and enable_thinking is false %}\n"
               "        {{- '<think>\\n\\n</think>\\n\\n' }}\n    {%- endif %}\n{%- endif %}"}},
    {START "system\n" QWEN2_SYSTEM END "\n" START USER, ASSISTANT, END,
     .marks = {"{%- else %}\n        {{- '" START "system\\n" QWEN2_SYSTEM END "\\n' }}\n",
               "{{- '" START "' + message.role + '\\n' + message.content + '" END "' + '\\n' }}\n",
               "{%- if add_generation_prompt %}\n    {{- '" START "assistant\\n' }}\n{%- endif %}"}},
    {"<|begin_of_text|>" LLAMA_SYSTEM LLAMA_USER "\n\n", LLAMA_END LLAMA_ASSISTANT "\n\n", LLAMA_END,
     .trims = true,
     .marks = {"{{- bos_token }}\n", "{%- set system_message = \"\" %}\n",
               "{{- \"" LLAMA_KNOWS "\\n\" }}\n{{- \"Today Date: \" + date_string + \"\\n\\n\" }}\n",
               "'<|end_header_id|>\\n\\n'+ message['content'] | trim + '" LLAMA_END "' }}\n",
               "{%- if add_generation_prompt %}\n    {{- '" LLAMA_ASSISTANT "\\n\\n' }}\n{%- endif %}"}},
};

/* Jinja reads any line end as LF, and drops one at the end. */
static bool has_marks(const struct chat *chat, const char *jinja)
{
    struct str text = {0};
    str_clear(&text);
    for (; *jinja; jinja++)
        if (*jinja != '\r')
            str_putc(&text, *jinja);
    const char *rest = text.data;
    for (int i = 0; rest && i < LENGTH(chat->marks) && chat->marks[i]; i++)
        if ((rest = strstr(rest, chat->marks[i])))
            rest += strlen(chat->marks[i]);
    bool found = rest && !rest[*rest == '\n'];
    str_free(&text);
    return found;
}

const struct chat *chat_recognise(const char *jinja)
{
    for (const struct chat *chat = chats; chat < chats + LENGTH(chats); chat++)
        if (has_marks(chat, jinja))
            return chat;
    return NULL;
}

const struct chat *chat_next(const struct chat *chat)
{
    return !chat ? chats : chat + 1 < chats + LENGTH(chats) ? chat + 1 : NULL;
}

const struct chat *chat_of(const char *text)
{
    for (const struct chat *chat = chats; chat < chats + LENGTH(chats); chat++) {
        size_t before = strlen(chat->before), after = strlen(chat->after);
        if (!strncmp(text, chat->before, before) && strlen(text) >= before + after &&
            !strcmp(text + strlen(text) - after, chat->after))
            return chat;
    }
    return NULL;
}

void chat_trim(const struct chat *chat, struct str *text)
{
    static const char blanks[] = " \t\n\v\f\r";
    if (!chat->trims)
        return;
    char *words = text->data + strlen(chat->before);
    const char *first = words + strspn(words, blanks), *end = text->data + text->length - strlen(chat->after);
    while (end > first && strchr(blanks, end[-1]))
        end--;
    memmove(words, first, end - first);
    text->length = words - text->data + (end - first);
    str_puts(text, chat->after);
}

/* The cuts are at special tokens, where the tokenizer would cut the whole text too. */
bool chat_encode(const struct chat *chat, const struct tokenizer *tokenizer, const struct str *text,
                 struct token_ids *out, struct error *err)
{
    size_t begin = strrchr(chat->before, '>') + 1 - chat->before, end = text->length - strlen(chat->after);
    return tokenizer_encode(tokenizer, text->data, begin, out, err) &&
           tokenizer_encode_plain(tokenizer, text->data + begin, end - begin, out, err) &&
           tokenizer_encode(tokenizer, text->data + end, text->length - end, out, err);
}
