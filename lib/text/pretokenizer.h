/* The "pre_tokenizer" section of tokenizer.json, which splits text into pieces that BPE merges never cross.
 *
 * The supported steps are Split (with behavior Isolated) and Digits, followed by one ByteLevel. Each step
 * becomes a regular expression. Its matches and the gaps between them are the pieces, and the next step
 * splits each of those pieces again. */
#pragma once

#include "base/json.h"

/* GPT-2's pattern (Radford et al.), which ByteLevel's use_regex stands for. */
#define BYTE_LEVEL_PATTERN \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

struct pretokenizer;

struct pretokenizer *pretokenizer_load(struct json pre_tokenizer, struct error *err);
void pretokenizer_free(struct pretokenizer *pretokenizer);

/* The steps' regular expressions, each followed by a newline. */
const char *pretokenizer_patterns(const struct pretokenizer *pretokenizer);

/* Calls `on_piece` for each piece in order. A piece points into `text`, which must be valid UTF-8, and is
 * never empty. Fails if a pattern needs too much backtracking or memory. */
typedef void piece_callback(void *context, const char *piece, int length);
bool pretokenizer_run(const struct pretokenizer *pretokenizer, const char *text, size_t length,
                      piece_callback *on_piece, void *context, struct error *err);

/* The normalizer, pre-tokenizer, post-processor and decoder are all made of steps: objects with a "type". */
bool step_is(struct json step, const char *type);

/* Fails with a message that this type of step is not supported in `section`. */
bool step_refuse(const char *section, struct json step, struct error *err);
