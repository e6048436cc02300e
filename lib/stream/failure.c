#include "stream/failure.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/file.h"
#include "base/progress.h"

enum { FAILURE_VERSION = 1, UNFINISHED = S_ISVTX };

static const double SETTLING_SECONDS = 0.5; /* the longest wait in mark_downstream */

static bool marked_by_us;

/* Returns true for an unnamed pipe. A named FIFO is excluded, because its mode bits would outlive the run. */
static bool is_pipe(int fd, struct stat *status)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC && fstat(fd, status) == 0;
}

/* Sets the mark. Returns false if `fd` is not a pipe, or is already marked. */
static bool mark_pipe(int fd, struct stat *status)
{
    return is_pipe(fd, status) && !(status->st_mode & UNFINISHED) &&
           fchmod(fd, status->st_mode | UNFINISHED) == 0;
}

void stdout_mark_unfinished(void)
{
    struct stat status;
    marked_by_us = mark_pipe(STDOUT_FILENO, &status);
}

/* Clears only a mark that this process set: in `{ a; b; } | c`, if a is killed, b must not clear a's mark. */
void stdout_mark_finished(void)
{
    struct stat status;
    if (marked_by_us && is_pipe(STDOUT_FILENO, &status))
        fchmod(STDOUT_FILENO, status.st_mode & ~UNFINISHED);
}

bool pipe_is_unfinished(int fd)
{
    struct stat status;
    return is_pipe(fd, &status) && (status.st_mode & UNFINISHED);
}

/* Returns whether a /proc/PID/fd link leads to this pipe. The link's text is checked first, because stat() on
 * an ordinary file could hang on a file server that is down. */
static bool link_is_pipe(const char *link, const struct stat *pipe)
{
    char target[8];
    return readlink(link, target, sizeof target) >= 5 && !memcmp(target, "pipe:", 5) &&
           file_is_same(link, pipe);
}

/* Returns true if the process is runnable (R) or waiting for a disk (D), and false if it is asleep or
 * gone. */
static bool is_running(long pid)
{
    char path[64], state = '\0';
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    FILE *file = fopen(path, "re");
    bool found = file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1;
    if (file)
        fclose(file);
    return found && (state == 'R' || state == 'D');
}

/* Calls `visit` for each other process that has the pipe open, on a descriptor whose number matches the glob
 * pattern `descriptors`. Stops and returns true as soon as `visit` returns true. */
static bool find_holder(const struct stat *pipe, const char *descriptors, bool (*visit)(long pid))
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/[0-9]*/fd/%s", descriptors);
    glob_t links = {0};
    glob(pattern, GLOB_NOSORT, NULL, &links);
    bool found = false;
    for (size_t i = 0; !found && i < links.gl_pathc; i++) {
        long pid = strtol(links.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        found = pid != getpid() && link_is_pipe(links.gl_pathv[i], pipe) && visit(pid);
    }
    globfree(&links);
    return found;
}

static void mark_downstream(const struct stat *pipe);

/* Marks a process's stdout, and the pipes after it. If that stdout is already marked, its writer is a
 * chesspipe program, which passes the failure on by itself. Always returns false, so that find_holder
 * continues. */
static bool mark_stdout_of(long pid)
{
    char path[64];
    struct stat next;
    snprintf(path, sizeof path, "/proc/%ld/fd/1", pid);
    int fd = stat(path, &next) == 0 && S_ISFIFO(next.st_mode) ? open(path, O_WRONLY | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    if (mark_pipe(fd, &next))
        mark_downstream(&next);
    close(fd);
    return false;
}

/* Marks the stdout of each process whose stdin is `pipe`, and so on down the pipeline. The shell may still be
 * setting those processes up, so first wait briefly until no process that holds the pipe is running. That
 * must be true of two scans in a row, because one scan can miss a newly forked child. */
static void mark_downstream(const struct stat *pipe)
{
    double deadline = clock_seconds() + SETTLING_SECONDS;
    for (int idle_scans = 0; idle_scans < 2 && clock_seconds() < deadline; usleep(500))
        idle_scans = find_holder(pipe, "*", is_running) ? 0 : idle_scans + 1;
    find_holder(pipe, "0", mark_stdout_of);
}

/* Returns whether stdout is a file that is empty or was opened with >>. A file with no name is excluded: it
 * is a buffer, such as GNU parallel's, whose reader needs the failure record. */
static bool is_untouched_file(void)
{
    struct stat status;
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink &&
           (!status.st_size || (fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND));
}

void stdout_report_failure(const char *message, bool has_records)
{
    struct stat status;
    if (is_pipe(STDOUT_FILENO, &status))
        mark_downstream(&status);
    if (isatty(STDOUT_FILENO) || (!has_records && is_untouched_file()))
        return;
    struct str record = {0};
    emit_open(&record, NULL, '{');
    emit_long(&record, "failure_version", FAILURE_VERSION);
    emit_string(&record, "program", program_name);
    emit_string(&record, "message", message);
    emit_close(&record, '}');
    puts(record.data);
    str_free(&record);
}

bool refuse_failure_record(const struct str *line, struct error *err)
{
    static const char start[] = "{\"failure_version\"";
    if (strncmp(line->data, start, strlen(start)) != 0)
        return true;
    struct json_doc doc = {0};
    char program[64] = "a program";
    if (json_parse(&doc, line->data, line->length, &(struct error){0}))
        json_chars(json_get(json_root(&doc), "program"), program, sizeof program);
    json_free(&doc);
    return fail(
        err,
        "%s failed here, so its output is incomplete; run it again, or delete this line to use that part",
        program);
}
