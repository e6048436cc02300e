#include "engine/process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/progress.h"

struct process {
    pid_t pid;
    int to_child, from_child, watchdog; /* pipes; see kill_group_on_close for the third */
    size_t begin, end;                  /* the range of `buffer` that process_read has not returned yet */
    char buffer[PROCESS_MAX_LINE];
};

enum { READ_END, WRITE_END };

/* Runs in the child, and makes the kernel kill the child's process group when the parent exits.
 *
 * O_ASYNC turns any event on the watchdog pipe into SIGKILL for the group. Nothing is written to the pipe, so
 * the only event is that the parent's end closes, which happens even after kill -9. PR_SET_PDEATHSIG would
 * kill only the child, and not the engine that a wrapper script started. */
static void kill_group_on_close(int watchdog)
{
    fcntl(watchdog, F_SETFD, 0);
    fcntl(watchdog, F_SETOWN, -getpid());
    fcntl(watchdog, F_SETSIG, SIGKILL);
    fcntl(watchdog, F_SETFL, O_ASYNC);
}

/* Runs between fork and exec. If exec fails, writes errno to the `report` pipe. A successful exec closes that
 * pipe, so the parent reads end-of-file. */
static _Noreturn void exec_child(const char *path, pid_t parent, int input, int output, int watchdog,
                                 int report)
{
    setpgid(0, 0); /* a new process group, so that a wrapper script's children can be killed too */
    kill_group_on_close(watchdog);
    signal(SIGPIPE, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0)
        execl(path, path, (char *)NULL);
    int cause = errno;
    _exit(write(report, &cause, sizeof cause) < 0 ? 126 : 127);
}

struct process *process_start(const char *path, struct error *err)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1}, watch[2] = {-1, -1}, report[2] = {-1, -1};
    pid_t parent = getpid(), pid = -1;
    if (pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0 && pipe2(watch, O_CLOEXEC) == 0 &&
        pipe2(report, O_CLOEXEC) == 0)
        pid = fork();
    if (pid == 0)
        exec_child(path, parent, in[READ_END], out[WRITE_END], watch[READ_END], report[WRITE_END]);
    int cause = errno;
    close(in[READ_END]);
    close(out[WRITE_END]);
    close(watch[READ_END]);
    close(report[WRITE_END]);
    bool running = pid > 0 && TEMP_FAILURE_RETRY(read(report[READ_END], &cause, sizeof cause)) == 0;
    close(report[READ_END]);

    struct process *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    process->to_child = in[WRITE_END];
    process->from_child = out[READ_END];
    process->watchdog = watch[WRITE_END];
    if (!running) {
        process_end(process);
        error_set(err, "cannot be run: %s", strerror(cause));
        return NULL;
    }
    fcntl(process->to_child, F_SETFL, O_NONBLOCK);
    return process;
}

void process_end(struct process *process)
{
    if (!process)
        return;
    if (process->pid > 0) {
        kill(-process->pid, SIGKILL);
        kill(process->pid, SIGKILL); /* in case the child has left its group */
        TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    }
    close(process->to_child);
    close(process->from_child);
    close(process->watchdog);
    free(process);
}

/* Checks the deadline before polling, so that a child that writes endlessly times out like a silent one. */
static enum io_status wait_until_ready(int fd, short event, double deadline, struct error *err)
{
    for (double left; (left = deadline - clock_seconds()) > 0;) {
        int ready = poll(&(struct pollfd){fd, event, 0}, 1, (int)ceil(MIN(left, 3600) * 1000));
        if (ready > 0)
            return IO_OK;
        if (ready < 0 && errno != EINTR) {
            error_set(err, "poll: %m");
            return IO_ERROR;
        }
    }
    error_set(err, "gave no answer in time");
    return IO_TIMEOUT;
}

/* Sets `err` to the reason why a pipe closed. A dying child closes its files shortly before its exit status
 * is available, so this function polls for about 100 ms. */
static enum io_status report_closed_pipe(const struct process *process, struct error *err)
{
    siginfo_t end = {0};
    for (int tries = 0; tries < 100; tries++, usleep(1000))
        if (waitid(P_PID, process->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid)
            break;
    if (!end.si_pid)
        error_set(err, "closed its pipe");
    else if (end.si_code == CLD_EXITED)
        error_set(err, "ended with status %d", end.si_status);
    else
        error_set(err, "was killed by signal %d", end.si_status);
    return IO_ERROR;
}

enum io_status process_write(struct process *process, const char *text, double deadline, struct error *err)
{
    for (size_t left = strlen(text); left;) {
        enum io_status status = wait_until_ready(process->to_child, POLLOUT, deadline, err);
        if (status != IO_OK)
            return status;
        ssize_t count = write(process->to_child, text, left);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return report_closed_pipe(process, err);
        text += MAX(count, 0);
        left -= MAX(count, 0);
    }
    return IO_OK;
}

static enum io_status refill(struct process *process, double deadline, struct error *err)
{
    process->end -= process->begin;
    memmove(process->buffer, process->buffer + process->begin, process->end);
    process->begin = 0;
    size_t room = sizeof process->buffer - process->end;
    if (!room) {
        error_set(err, "wrote a line of more than %d bytes", PROCESS_MAX_LINE - 1);
        return IO_ERROR;
    }
    enum io_status status = wait_until_ready(process->from_child, POLLIN, deadline, err);
    if (status != IO_OK)
        return status;
    ssize_t count = TEMP_FAILURE_RETRY(read(process->from_child, process->buffer + process->end, room));
    if (count <= 0)
        return report_closed_pipe(process, err);
    process->end += count;
    return IO_OK;
}

enum io_status process_read(struct process *process, char **line, double deadline, struct error *err)
{
    char *end;
    while (!(end = memchr(process->buffer + process->begin, '\n', process->end - process->begin))) {
        enum io_status status = refill(process, deadline, err);
        if (status != IO_OK)
            return status;
    }
    *line = process->buffer + process->begin;
    process->begin = end + 1 - process->buffer;
    if (end > *line && end[-1] == '\r')
        end--;
    *end = '\0';
    return IO_OK;
}
