/* The Results section of a model card, made from the JSON records that `report` writes. */
#pragma once

#include "base/str.h"

/* Appends a Markdown table for each of the file's reports on moves, games or training. Other kinds of report
 * are skipped, and a file with none of those three kinds is an error. */
bool card_metrics_read(const char *path, struct str *markdown, struct error *err);
