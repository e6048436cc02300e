/* A child process that exchanges lines of text with this program over pipes.
 *
 * Every read and write has a deadline, which is an absolute time on clock_seconds(). The caller must ignore
 * SIGPIPE, as filter_begin does. */
#pragma once

#include "base/error.h"

enum { PROCESS_MAX_LINE = 1 << 16 };

enum io_status { IO_OK, IO_ERROR, IO_TIMEOUT }; /* any status but IO_OK sets err */

struct process;

/* Runs `path` with no arguments, sharing this program's stderr. The kernel kills the child when the calling
 * thread ends for any reason, so call this from a thread that lives as long as the child is needed. The
 * child's own children are killed when this program ends. */
struct process *process_start(const char *path, struct error *err);

/* Kills the child's process group, waits for the child, and frees the struct. Accepts NULL. */
void process_end(struct process *process);

enum io_status process_write(struct process *process, const char *text, double deadline, struct error *err);

/* Reads the next line, without its LF or CRLF. The caller may modify the line, which is valid until the next
 * call. A line that does not fit in PROCESS_MAX_LINE bytes is an error. */
enum io_status process_read(struct process *process, char **line, double deadline, struct error *err);
