/* Files and folders. Every error names its path. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/str.h"

enum { FILE_MAX_TEXT = 256 << 20 };

bool file_exists(const char *path);
bool file_exists_in(const char *folder, const char *name);
bool folder_exists(const char *path);
bool folder_create(const char *path, struct error *err); /* with its parents; it may exist already */
bool folder_remove(const char *path, struct error *err); /* with its contents; it may be absent */

/* Creates the folder if need be, and keeps other runs out until the descriptor that it returns is closed.
 * -1 on failure; if another run has it, the error calls it `name`. */
int folder_lock(const char *path, const char *name, struct error *err);

/* Where a file of the checkout is, for a program in its bin/; an installation has the same shape. The caller
 * frees it. */
char *path_in_installation(const char *name);

char *path_without_end_slash(const char *path); /* "/" stays as it is. The caller frees it. */

/* "folder/.name.ending" for "folder/name". The caller frees it. */
char *path_beside(const char *path, const char *ending);

bool file_is_same(const char *path, const struct stat *other); /* by any name */
bool file_has_content(const char *path);                       /* it is a plain file, and not empty */

/* These replace the string with the file's contents; the second drops any byte-order mark. */
bool file_read(const char *path, struct str *bytes, struct error *err);
bool file_read_text(const char *path, struct str *text, struct error *err);
size_t bom_length(const char *text, size_t length);
void drop_bom(struct str *text);

/* A file that appears whole or not at all: write to `stream`, then commit, which closes it either way.
 * A second writer of the same path waits for the first. */
struct atomic_file {
    FILE *stream;
    char *path, *temporary;
};
bool atomic_file_begin(struct atomic_file *file, const char *path, struct error *err);
bool atomic_file_commit(struct atomic_file *file, struct error *err);
void atomic_file_abandon(struct atomic_file *file); /* instead of committing */
bool file_write(const char *path, const void *bytes, size_t length, struct error *err);
bool file_write_in(const char *folder, const char *name, const struct str *text, struct error *err);

/* Puts the finished folder or file `temporary` in the place of `path`, and removes what was there. */
bool folder_commit(const char *temporary, const char *path, struct error *err);
