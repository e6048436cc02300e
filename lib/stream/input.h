/* One input file, plain or zstd (any number of frames), read as blocks of bytes or as lines. */
#pragma once

#include "base/str.h"

enum { INPUT_MAX_LINE = 16 << 20 };

struct input;

/* "-" is stdin. `path` is borrowed. A leading byte-order mark is dropped. */
struct input *input_open(const char *path, struct error *err);
void input_close(struct input *in);

/* The next bytes, borrowed until the next call. Returns their count: 0 at the end, or if err is set. */
size_t input_block(struct input *in, const char **bytes, struct error *err);

/* The same, but they are left to be read. */
size_t input_peek(struct input *in, const char **bytes, struct error *err);

/* Replaces `line` with the next line, less its LF or CRLF. False at the end, or if err is set.
 * A failure record (stream/failure.h) is an error. The unfinished last line of a cut-off dump is not
 * returned.
 */
bool input_line(struct input *in, struct str *line, struct error *err);

/* The same, for files that people edit: a lone CR ends a line too, a no-break space becomes a plain one, the
 * byte-order mark of a file that `cat` has joined on is dropped, and a NUL is an error. */
bool input_text_line(struct input *in, struct str *line, struct error *err);

const char *input_name(const struct input *in);  /* the path, or "stdin" */
long input_line_number(const struct input *in);  /* of the line last returned */
bool input_line_is_open(const struct input *in); /* that line ended the file with no LF */
double input_fraction(const struct input *in);   /* how much of the file is read; 0 for a pipe */

/* An archive that stops in mid-frame is an error, but for one that people download in part on purpose, such
 * as a month of Lichess. For those, the second tells at the end whether it was cut off; a note has then said
 * so. */
void input_allow_cut(struct input *in);
bool input_was_cut(const struct input *in);
