/* usage: inject FAULT N COMMAND...    Runs a command, and injects a fault at its Nth fault point.
 *
 * A fault point is a system call that changes the disk or writes to a pipe, made by any process of the
 * command except an engine. The kernel holds each such call until this program answers it
 * (seccomp_unotify(2)), which needs no privileges and misses no call. The command's output goes to ../stdout
 * and ../stderr. This program's own stdout is a log for faults.py:
 *
 *   fault_point CALL space|- FILE  `space` if the call would fail on a full disk
 *   injected                       the fault was injected at the fault point on the line before
 *   status N                       of the command, then of the second run; 128 + the signal if it was killed
 *   stray PID                      a process that outlived the command, and had to be killed */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/options.h"

#define FAULT_WORDS "none|kill|tear|full|blip|twin"
enum fault {
    NONE,
    KILL, /* kill -9, to the command's process group */
    TEAR, /* the same, part of the way through the next write to a journal */
    FULL, /* the disk is full from the next call that needs space */
    BLIP, /* the disk is full for that call only, which exposes an ignored error */
    TWIN, /* the command pauses, while a second run of it proceeds until it ends or waits */
};

enum { STRAY_SECONDS = 10 };

enum effect { WRITES, OPENS, MAKES, GROWS, SHRINKS, WAITS };
static const struct call {
    long number;
    const char *name;
    enum effect effect;
    int fd, path; /* the index of the argument that names the file, as a descriptor or a path; else -1 */
} calls[] = {
    {SYS_write, "write", WRITES, 0, -1},
    {SYS_writev, "writev", WRITES, 0, -1},
    {SYS_pwrite64, "pwrite", WRITES, 0, -1},
    {SYS_copy_file_range, "copy", WRITES, 2, -1},
    {SYS_fsync, "sync", GROWS, 0, -1},
    {SYS_fdatasync, "sync", GROWS, 0, -1},
    {SYS_ftruncate, "truncate", SHRINKS, 0, -1},
    {SYS_openat, "open", OPENS, -1, 1},
    {SYS_mkdirat, "mkdir", MAKES, -1, 1},
    {SYS_symlinkat, "symlink", MAKES, -1, 2},
    {SYS_renameat, "rename", GROWS, -1, 3},
    {SYS_renameat2, "rename", GROWS, -1, 3},
    {SYS_unlinkat, "remove", SHRINKS, -1, 1},
    {SYS_flock, "lock", WAITS, 0, -1},
    {SYS_clock_nanosleep, "sleep", WAITS, -1, -1},
#ifdef SYS_mkdir
    {SYS_mkdir, "mkdir", MAKES, -1, 0},
    {SYS_symlink, "symlink", MAKES, -1, 1},
    {SYS_rename, "rename", GROWS, -1, 1},
    {SYS_unlink, "remove", SHRINKS, -1, 0},
    {SYS_rmdir, "remove", SHRINKS, -1, 0},
#endif
};

struct run {
    char **command;
    const char *output, *errors;
    pid_t pid;
    int calls, end; /* descriptors that are readable when a call is held, and when the command has ended */
};

/* A system call that the kernel is holding until we answer. */
struct held {
    struct seccomp_notif notice;
    const struct call *call;
    char file[PATH_MAX];
};

/* ---- Watching a command ---- */

/* Runs on a thread of its own. A seccomp filter applies to the thread that installs it and to the processes
 * which that thread starts, so the main thread stays unfiltered. */
static void *spawn_watched(void *argument)
{
    struct run *run = argument;
    struct sock_filter code[2 * LENGTH(calls) + 2], *at = code;
    *at++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (int i = 0; i < LENGTH(calls); i++) {
        *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 0, 1);
        *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    }
    *at = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    int output = open(run->output, flags, 0666), errors = open(run->errors, flags, 0666);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    run->calls = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                         &(struct sock_fprog){LENGTH(code), code});
    if (run->calls < 0)
        die("this kernel does not let us watch system calls: %m");
    int cause = posix_spawn(&run->pid, run->command[0], &actions, &attributes, run->command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause ? strerror(cause) : NULL;
}

static void start(struct run *run)
{
    pthread_t thread;
    void *cause = "no thread";
    if (pthread_create(&thread, NULL, spawn_watched, run) != 0 || pthread_join(thread, &cause) != 0 || cause)
        die("%s: %s", run->command[0], (char *)cause);
    if ((run->end = syscall(SYS_pidfd_open, run->pid, 0)) < 0)
        die("pidfd_open: %m");
}

static size_t read_memory(const struct held *held, __u64 address, void *bytes, size_t length)
{
    struct iovec here = {bytes, length},
                 there = {(void *)address, length}; // NOLINT(performance-no-int-to-ptr)
    ssize_t count = process_vm_readv(held->notice.pid, &here, 1, &there, 1, 0);
    return MAX(count, 0);
}

/* Fetches the next held call and the name of its file. Returns false if the caller has died meanwhile. */
static bool receive(const struct run *run, struct held *held)
{
    *held = (struct held){.call = calls};
    if (ioctl(run->calls, SECCOMP_IOCTL_NOTIF_RECV, &held->notice) != 0)
        return false;
    while (held->call->number != held->notice.data.nr)
        held->call++;
    const __u64 *args = held->notice.data.args;
    if (held->call->path >= 0) {
        read_memory(held, args[held->call->path], held->file, sizeof held->file - 1);
    } else if (held->call->fd >= 0) {
        char link[64];
        snprintf(link, sizeof link, "/proc/%u/fd/%d", held->notice.pid, (int)args[held->call->fd]);
        (void)!readlink(link, held->file, sizeof held->file - 1);
    }
    return true;
}

/* Lets the call proceed if `error` is 0, and otherwise fails it with that errno. */
static void answer(const struct run *run, const struct held *held, int error)
{
    struct seccomp_notif_resp reply = {held->notice.id, 0, -error,
                                       error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(run->calls, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

/* ---- Classifying calls. The commands never change folder, so their relative paths work here too. ---- */

static bool is_on_disk(const char *file)
{
    return *file == '/' && strncmp(file, "/dev/", 5) != 0 && !strstr(file, "/stderr");
}

static bool needs_space(const struct held *held)
{
    int flags = (int)held->notice.data.args[2];
    switch (held->call->effect) {
    case WRITES:
        return is_on_disk(held->file);
    case OPENS:
        return (flags & O_TMPFILE) == O_TMPFILE || (flags & O_CREAT && !file_exists(held->file));
    case MAKES:
        return !file_exists(held->file);
    default:
        return held->call->effect == GROWS;
    }
}

static bool is_fault_point(const struct run *run, const struct held *held)
{
    if (getpgid(held->notice.pid) != run->pid) /* an engine has a group of its own */
        return false;
    switch (held->call->effect) {
    case WRITES:
        return needs_space(held) || !strncmp(held->file, "pipe:", 5);
    case OPENS:
        return needs_space(held) || (held->notice.data.args[2] & O_CREAT && !strstr(held->file, "/dev/"));
    case WAITS:
        return held->call->fd >= 0;
    default:
        return needs_space(held) || held->call->effect == SHRINKS;
    }
}

static bool would_wait(const struct held *held)
{
    return held->call->effect == WAITS && (held->call->fd < 0 || !(held->notice.data.args[1] & LOCK_NB));
}

/* ---- The faults ---- */

static bool can_inject(enum fault fault, const struct held *held)
{
    if (fault == TEAR)
        return held->call->number == SYS_write && strstr(held->file, "journal") &&
               held->notice.data.args[2] > 1;
    return fault == FULL || fault == BLIP ? needs_space(held) : fault != NONE;
}

static void write_prefix(const struct held *held, long seed)
{
    const __u64 *args = held->notice.data.args;
    size_t length = 1 + seed * 7919 % (args[2] - 1);
    char *bytes = xcalloc(length, 1);
    int fd = open(held->file, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (read_memory(held, args[1], bytes, length) != length || write(fd, bytes, length) != (ssize_t)length)
        die("%s: cannot tear it: %m", held->file);
    close(fd);
    free(bytes);
}

static void run_twin(struct run *twin)
{
    start(twin);
    struct pollfd events[] = {{twin->calls, POLLIN, 0}, {twin->end, POLLIN, 0}};
    for (struct held held; poll(events, LENGTH(events), -1) > 0 && !events[1].revents;)
        if (events[0].revents & POLLIN && receive(twin, &held)) {
            answer(twin, &held, 0);
            if (would_wait(&held))
                return;
        }
}

struct injection {
    enum fault fault;
    long fault_point, fault_points;
    bool injected;
    struct run first, twin;
};

/* Logs a call of the first run, and injects the fault if it is due. Returns the call's errno, or 0. */
static int handle_call(struct injection *injection, const struct held *held)
{
    if (!is_fault_point(&injection->first, held))
        return 0;
    printf("fault_point %s %s %s\n", held->call->name, needs_space(held) ? "space" : "-", held->file);
    if (++injection->fault_points < injection->fault_point || !can_inject(injection->fault, held))
        return 0;
    if (injection->injected)
        return injection->fault == FULL ? ENOSPC : 0;
    injection->injected = true;
    puts("injected");
    if (injection->fault == TEAR)
        write_prefix(held, injection->fault_point);
    if (injection->fault == KILL || injection->fault == TEAR)
        kill(-injection->first.pid, SIGKILL);
    if (injection->fault == TWIN)
        run_twin(&injection->twin);
    return injection->fault == TWIN ? 0 : ENOSPC;
}

static void supervise(struct injection *injection)
{
    for (struct run *runs[] = {&injection->first, &injection->twin};
         runs[0]->end >= 0 || runs[1]->end >= 0;) {
        struct pollfd events[] = {{runs[0]->calls, POLLIN, 0},
                                  {runs[1]->calls, POLLIN, 0},
                                  {runs[0]->end, POLLIN, 0},
                                  {runs[1]->end, POLLIN, 0}};
        poll(events, LENGTH(events), -1);
        for (int i = 0; i < 2; i++) {
            struct held held;
            if (events[i].revents & POLLIN && receive(runs[i], &held))
                answer(runs[i], &held, i ? 0 : handle_call(injection, &held));
            if (events[2 + i].revents)
                runs[i]->end = -1;
        }
    }
}

/* ---- Afterwards ---- */

static void log_status(const struct run *run)
{
    int status;
    if (run->pid && waitpid(run->pid, &status, 0) > 0)
        printf("status %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void let_through(struct run *run)
{
    struct pollfd event = {run->calls, POLLIN, 0};
    struct held held;
    if (poll(&event, 1, 0) > 0 && event.revents & POLLIN && receive(run, &held))
        answer(run, &held, 0);
}

/* Waits up to STRAY_SECONDS for the command's orphans, which are now our children, and then kills and logs
 * those that remain. Their held calls are answered meanwhile, since an orphan may need one to exit. */
static void end_strays(struct injection *injection)
{
    pid_t ended = 0;
    for (int waited = 0; ended >= 0 && waited < 1000 * STRAY_SECONDS; waited++)
        if ((ended = waitpid(-1, NULL, WNOHANG)) == 0) {
            let_through(&injection->first);
            let_through(&injection->twin);
            usleep(1000);
        }
    struct str children = {0};
    while (ended >= 0 && file_read("/proc/thread-self/children", &children, &(struct error){0}) &&
           (ended = strtol(children.data, NULL, 10)) > 0) {
        printf("stray %d\n", ended);
        kill(ended, SIGKILL);
        waitpid(ended, NULL, 0);
    }
    if (ended > 0 || waitpid(-1, NULL, WNOHANG) == 0)
        puts("stray unknown");
    str_free(&children);
}

int main(int argc, char **argv)
{
    program_name = "inject";
    if (argc < 4 || choice_index(FAULT_WORDS, argv[1]) < 0)
        die("usage: inject %s N COMMAND...", FAULT_WORDS);
    struct injection injection = {
        choice_index(FAULT_WORDS, argv[1]), strtol(argv[2], NULL, 10),
        .first = {argv + 3, "../stdout", "../stderr", .pid = 0},
        .twin = {argv + 3, "../stdout-twin", "../stderr-twin", .calls = -1, .end = -1}};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    start(&injection.first);
    supervise(&injection);
    log_status(&injection.first);
    log_status(&injection.twin);
    end_strays(&injection);
    return 0;
}
