/* Passes a program's failure on to the later programs of its shell pipe. Without this, they would take
 * truncated input for complete input, and the shell would report only the last program's success.
 *
 * There are two mechanisms. First, a program that fails ends its output with a failure record, which every
 * reader refuses:
 *     {"failure_version":1,"program":...,"message":...}
 *
 * Second, the pipe itself is marked, because a killed program writes nothing, and jq or grep may drop the
 * record. A pipe's inode has mode bits that both ends can see, and the sticky bit has no other meaning there.
 * A writer sets that bit when it starts, and clears it when it has finished. A writer that fails also sets
 * the bit on the later pipes of its pipeline, which it finds through /proc. A reader that reaches the end of
 * a marked pipe fails. */
#pragma once

#include "base/str.h"

/* ---- For the writer ---- */

/* Set and clear the mark on stdout. Neither does anything unless stdout is an unnamed pipe. */
void stdout_mark_unfinished(void);
void stdout_mark_finished(void);

/* Marks the later pipes and writes the failure record; call it just before exiting. `has_records` says
 * whether the program has written any output. If it has not, and stdout is a file that is empty or opened for
 * appending, the file is left unchanged. A terminal never gets the record. */
void stdout_report_failure(const char *message, bool has_records);

/* ---- For the reader ---- */

/* Returns whether `fd` is a marked pipe. At the end of the input, a mark means that input is missing. */
bool pipe_is_unfinished(int fd);

/* Fails if the line is a failure record, with a message that names the program that failed. */
bool refuse_failure_record(const struct str *line, struct error *err);
