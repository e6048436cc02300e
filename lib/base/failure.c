#include "base/failure.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/emit.h"
#include "base/file.h"

enum { FAILURE_VERSION = 1, UNFINISHED = S_ISVTX };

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

/* Marks the stdout of each process whose stdin is `pipe`, and so on down the pipeline. A pipe that is marked
 * already has one of our programs as its writer, which passes the failure on by itself. */
static void mark_downstream(const glob_t *stdins, const struct stat *pipe)
{
    for (size_t i = 0; i < stdins->gl_pathc; i++) {
        char path[64], target[8];
        snprintf(path, sizeof path, "%s", stdins->gl_pathv[i]);
        if (readlink(path, target, sizeof target) < 5 || memcmp(target, "pipe:", 5) != 0 ||
            !file_is_same(path, pipe))
            continue;
        path[strlen(path) - 1] = '1';
        struct stat next;
        int fd = stat(path, &next) == 0 && S_ISFIFO(next.st_mode) ? open(path, O_WRONLY | O_NONBLOCK) : -1;
        if (fd < 0)
            continue;
        if (mark(fd, &next))
            mark_downstream(stdins, &next);
        close(fd);
    }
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
    glob_t stdins;
    if (is_pipe(STDOUT_FILENO, &status) && glob("/proc/[0-9]*/fd/0", GLOB_NOSORT, NULL, &stdins) == 0) {
        mark_downstream(&stdins, &status);
        globfree(&stdins);
    }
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
