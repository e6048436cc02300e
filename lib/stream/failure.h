/* Carries a program's failure down a pipe, where the shell would report only the last program's status.
 *
 * A program that fails ends its output with a failure record, which every reader refuses. A program that is
 * killed writes nothing, and jq or grep may drop the record, so the pipe itself is marked too: a pipe's inode
 * has mode bits that both ends see, and the sticky bit, which means nothing on a pipe, is set until the
 * writer has finished. A reader that meets the end of a marked pipe fails. */
#pragma once

#include "base/str.h"

/* For the writer of stdout. */
void stdout_mark_unfinished(void);
void stdout_mark_finished(void);

/* Tells whatever reads stdout, just before the program exits. Unless the program `has_records` in it, a
 * file that is empty, or opened for appending, is left as it is. */
void stdout_report_failure(const char *message, bool has_records);

/* For a reader: at the end of `fd`, and for each line. The second fails on a failure record. */
bool pipe_is_unfinished(int fd);
bool refuse_failure_record(const struct str *line, struct error *err);
