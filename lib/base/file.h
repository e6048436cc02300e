/* Files, folders and paths: existence checks, whole-file reads, locks and atomic writes. Every error message
 * includes the path. The caller frees every path that a function here returns. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/str.h"

enum { FILE_MAX_TEXT = 256 << 20 }; /* the largest file that file_read accepts, in bytes */

bool file_exists(const char *path); /* of any type, including a folder */
bool file_exists_in(const char *folder, const char *name);
bool file_has_content(const char *path); /* true for a regular file that is not empty */
bool folder_exists(const char *path);

/* Returns whether `path` leads to the file that `other` describes: the same device and inode. */
bool file_is_same(const char *path, const struct stat *other);

bool folder_create(const char *path, struct error *err); /* like mkdir -p */
bool folder_remove(const char *path, struct error *err); /* like rm -rf */

/* Creates the folder if necessary, and locks it without waiting. Returns a descriptor that holds the lock
 * until it is closed, or -1 on failure. If another process holds the lock, the message calls the folder
 * `name`. On a file system without flock, the call succeeds and nothing is locked. */
int folder_lock(const char *path, const char *name, struct error *err);

/* ---- Paths ---- */

/* Returns the absolute path of `name`, which is relative to the top of the checkout or installation. The top
 * is found as the parent of the bin/ folder that holds the running program. */
char *path_in_installation(const char *name);

char *path_without_end_slash(const char *path); /* "/" is returned unchanged */

/* Returns the path of a hidden sibling: "folder/.name.ending" for "folder/name". */
char *path_hidden_sibling(const char *path, const char *ending);

/* ---- Reading ---- */

/* Both replace the string with the file's contents. file_read_text also drops a byte-order mark (BOM). */
bool file_read(const char *path, struct str *bytes, struct error *err);
bool file_read_text(const char *path, struct str *text, struct error *err);

size_t bom_length(const char *text, size_t length); /* 3 if the text begins with a UTF-8 BOM, otherwise 0 */
void drop_bom(struct str *text);

/* ---- Atomic writes ---- */

/* A file that appears complete or not at all. Begin it, write to `stream`, then either commit or abandon it.
 * Both of those close the stream and free the paths, even on failure.
 *
 * The bytes go to a hidden sibling, .NAME.writing, which the commit syncs and renames. A second writer of the
 * same path waits for the first, and reuses the temporary file of a writer that was killed. A device, a pipe
 * or a symbolic link is written directly, and so not atomically. */
struct atomic_file {
    FILE *stream;
    char *path, *temporary; /* `temporary` is NULL if `path` is written directly */
};
bool atomic_file_begin(struct atomic_file *file, const char *path, struct error *err);
bool atomic_file_commit(struct atomic_file *file, struct error *err); /* also reports failed writes */
void atomic_file_abandon(struct atomic_file *file);

/* Both write a whole file through an atomic_file. */
bool file_write(const char *path, const void *bytes, size_t length, struct error *err);
bool file_write_in(const char *folder, const char *name, const struct str *text, struct error *err);

/* Renames the finished folder or file `temporary` to `path`, and removes whatever was there. If the process
 * is killed meanwhile, `path` is the old version, the new version or absent, but never a mixture. */
bool folder_commit(const char *temporary, const char *path, struct error *err);
