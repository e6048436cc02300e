#include "text/chat.h"

#include <string.h>

#include "base/memory.h"

#define START "<|im_start|>"
#define USER "user\n"
#define ASSISTANT CHAT_END "\n" START "assistant\n"
#define SMOLLM_SYSTEM \
    START "system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face" CHAT_END "\n"

/* The marks are the parts of the Jinja that write the system's turn, the user's, and the cue, which is its
 * end. The rest, about tools and earlier replies, differs between a family's releases. */
static const struct chat chats[] = {
    {SMOLLM_SYSTEM START USER,
     ASSISTANT,
     {"{% if loop.first and messages[0]['role'] != 'system' %}{{ '" SMOLLM_SYSTEM "' }}{% endif %}",
      "{{'" START "' + message['role'] + '\n' + message['content'] + '" CHAT_END "' + '\n'}}{% endfor %}",
      "{% if add_generation_prompt %}{{ '" START "assistant\n' }}{% endif %}"}},
    {START USER,
     ASSISTANT "<think>\n\n</think>\n\n",
     {"{%- else %}\n    {%- if messages[0].role == 'system' %}\n"
      "        {{- '" START "system\\n' + messages[0].content + '" CHAT_END "\\n' }}\n"
      "    {%- endif %}\n{%- endif %}\n",
      "and not loop.first) %}\n        {{- '" START "' + message.role + '\\n' + ",
      "{%- if add_generation_prompt %}\n    {{- '" START "assistant\\n' }}\n"
      "    {%- if enable_thinking is defined and enable_thinking is false %}\n"
      "        {{- '<think>\\n\\n</think>\\n\\n' }}\n    {%- endif %}\n{%- endif %}"}},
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
    for (int i = 0; rest && i < LENGTH(chat->marks); i++)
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

/* The cuts are at special tokens, where the tokenizer would cut the whole text too. */
bool chat_encode(const struct chat *chat, const struct tokenizer *tokenizer, const struct str *text,
                 struct token_ids *out, struct error *err)
{
    size_t begin = strlen(chat->before) - strlen(USER), end = text->length - strlen(chat->after);
    return tokenizer_encode(tokenizer, text->data, begin, out, err) &&
           tokenizer_encode_plain(tokenizer, text->data + begin, end - begin, out, err) &&
           tokenizer_encode(tokenizer, text->data + end, text->length - end, out, err);
}
