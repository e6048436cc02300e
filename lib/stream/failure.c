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

static const double SETTLING_SECONDS = 0.5;

static bool marked_by_us;

/* A named FIFO does not count, since its mode would outlive the run. */
static bool is_pipe(int fd, struct stat *status)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC && fstat(fd, status) == 0;
}

/* False if it is no pipe, or is marked already. */
static bool mark(int fd, struct stat *status)
{
    return is_pipe(fd, status) && !(status->st_mode & UNFINISHED) &&
           fchmod(fd, status->st_mode | UNFINISHED) == 0;
}

void stdout_mark_unfinished(void)
{
    struct stat status;
    marked_by_us = mark(STDOUT_FILENO, &status);
}

/* In `{ a; b; } | c`, b must leave the mark of a killed a. */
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

static bool is_open_at(const char *link, const struct stat *pipe)
{
    char target[8]; /* only a pipe is looked at further, since a file may be on a server that is down */
    return readlink(link, target, sizeof target) >= 5 && !memcmp(target, "pipe:", 5) &&
           file_is_same(link, pipe);
}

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

/* Calls `visit` for each other process that has the pipe open as a descriptor that matches `descriptors`,
 * until that returns true. */
static bool find_holder(const struct stat *pipe, const char *descriptors, bool (*visit)(long pid))
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/[0-9]*/fd/%s", descriptors);
    glob_t links = {0};
    glob(pattern, GLOB_NOSORT, NULL, &links);
    bool found = false;
    for (size_t i = 0; !found && i < links.gl_pathc; i++) {
        long pid = strtol(links.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        found = pid != getpid() && is_open_at(links.gl_pathv[i], pipe) && visit(pid);
    }
    globfree(&links);
    return found;
}

static void mark_downstream(const struct stat *pipe);

/* A pipe that is marked already has one of our programs as its writer, which passes the failure on by itself.
 */
static bool mark_stdout_of(long pid)
{
    char path[64];
    struct stat next;
    snprintf(path, sizeof path, "/proc/%ld/fd/1", pid);
    int fd = stat(path, &next) == 0 && S_ISFIFO(next.st_mode) ? open(path, O_WRONLY | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    if (mark(fd, &next))
        mark_downstream(&next);
    close(fd);
    return false;
}

/* Marks the stdout of each process whose stdin is `pipe`, and so on down the pipeline. The shell may still be
 * setting those processes up, so this first waits a moment for all that hold the pipe to come to rest. */
static void mark_downstream(const struct stat *pipe)
{
    double deadline = clock_seconds() + SETTLING_SECONDS;
    for (int calm = 0; calm < 2 && clock_seconds() < deadline;
         usleep(500)) /* one scan can miss a new child */
        calm = find_holder(pipe, "*", is_running) ? 0 : calm + 1;
    find_holder(pipe, "0", mark_stdout_of);
}

/* Is stdout a file that is empty, or that >> adds to? One with no name is a buffer, as GNU parallel's are. */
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
