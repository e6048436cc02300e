/* Writes values into a model card. The values come from other people's files, so they are escaped and can
 * never act as Markdown or HTML. Every function appends to `out`. */
#pragma once

#include "base/json.h"

/* Appends a value as inline text. A fraction gets six significant digits, null gives nothing, and an array,
 * object or boolean is shown as JSON. An absolute path is shortened to its last component. */
void markdown_value(struct str *out, struct json value);

/* Appends a row of a two-column table, or nothing if the value is null or absent. `name` is not escaped. */
void markdown_row(struct str *out, const char *name, struct json value);

/* Appends a fenced code block and a blank line. The fence is longer than any run of backticks in `text`. */
void markdown_block(struct str *out, const char *text);
