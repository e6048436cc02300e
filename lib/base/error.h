/* Errors and messages. A function that can fail takes a struct error last, and returns false or NULL after
 * filling it in. Only a program's shell (its main, the option parser and the filter) ends the process. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

enum { STATUS_FAILURE = 1, STATUS_USAGE = 2 };

struct error {
    bool failed;
    char message[1024];
};

void error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2); /* %m is strerror(errno) */
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);
void error_append(struct error *err, const char *format, ...) PRINTF_LIKE(2);

static inline bool failure(void)
{
    return false;
}

/* Both are false, so that a failure is one statement: `return fail(err, "no king");`.
 * fail_in puts a place before the cause that err already holds: "place: cause". */
#define fail(...) (error_set(__VA_ARGS__), failure())
#define fail_in(...) (error_prefix(__VA_ARGS__), failure())

/* "program: message" on stderr. Control characters are shown as '?', since messages quote their input. */
void note(const char *format, ...) PRINTF_LIKE(1);
void die(const char *format, ...) PRINTF_LIKE(1) __attribute__((noreturn));

/* A line that the next message overwrites. It shows on a terminal only. */
void note_status(const char *format, ...) PRINTF_LIKE(1);

extern const char *program_name;

/* If set, it gets the message of a failure just before that ends the program. */
extern void (*on_fatal_error)(const char *message);

/* Gives the message, and ends the program with this status. */
void exit_with_message(int status, const char *message) __attribute__((noreturn));
