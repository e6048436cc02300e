#include "text/char_encoding.h"

#include <string.h>

#include "base/emit.h"
#include "base/file.h"
#include "chess/notation.h"
#include "text/prompt.h"

void char_encode(const struct board *board, struct move move, struct str *tokens)
{
    static const char alphabet[] = ALPHABET;
    str_clear(tokens);
    template_render(CHARACTER_TEMPLATE, "", &(struct prompt_input){.board = *board}, tokens);
    str_printf(tokens, " %s\nBest move (SAN): %s\n<|position-end|>\n\n", uci_of(move).text,
               san_of(board, move).text);
    for (char *c = tokens->data; c < tokens->data + tokens->length; c++)
        *c = (char)(strchr(alphabet, *c) - alphabet);
}

/* The tokenizer is byte-level BPE with no merges. Its vocabulary spells a newline as U+010A and a space as
 * U+0120 (see text/bpe.h). */
bool char_save_tokenizer(const char *folder, struct error *err)
{
    static const char byte_level[] =
        "{\"type\":\"ByteLevel\",\"add_prefix_space\":false,\"trim_offsets\":false,\"use_regex\":false}";
    struct str tokenizer = {0}, settings = {0};
    emit_open(&tokenizer, NULL, '{');
    emit_string(&tokenizer, "version", "1.0");
    emit_raw(&tokenizer, "added_tokens", "[]");
    emit_raw(&tokenizer, "pre_tokenizer", byte_level);
    emit_raw(&tokenizer, "decoder", byte_level);
    emit_open(&tokenizer, "model", '{');
    emit_string(&tokenizer, "type", "BPE");
    emit_raw(&tokenizer, "merges", "[]");
    emit_open(&tokenizer, "vocab", '{');
    for (int id = 0; id < ALPHABET_SIZE; id++) {
        char c = ALPHABET[id];
        emit_long(&tokenizer, c == '\n' ? "\u010a" : c == ' ' ? "\u0120" : (char[]){c, 0}, id);
    }
    str_puts(&tokenizer, "}}}\n");
    str_puts(&settings, "{\"tokenizer_class\":\"PreTrainedTokenizerFast\"}\n");
    bool ok = file_write_in(folder, "tokenizer.json", &tokenizer, err) &&
              file_write_in(folder, "tokenizer_config.json", &settings, err);
    str_free(&tokenizer);
    str_free(&settings);
    return ok;
}
