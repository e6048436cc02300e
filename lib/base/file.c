#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_exists_in(const char *folder, const char *name)
{
    char *path = xformat("%s/%s", folder, name);
    bool found = file_exists(path);
    free(path);
    return found;
}

bool folder_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool folder_create(const char *path, struct error *err)
{
    char *prefix = xformat("%s/", path);
    bool ok = true;
    for (char *slash = prefix; ok && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int cause = mkdir(prefix, 0777) == 0 ? 0 : errno;
        ok = !cause || folder_exists(prefix) || fail(err, "%s: %s", prefix, strerror(cause));
        *slash = '/';
    }
    free(prefix);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool folder_remove(const char *path, struct error *err)
{
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           fail(err, "%s: %m", path);
}

size_t bom_length(const char *text, size_t length)
{
    return length >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
}

void drop_bom(struct str *text)
{
    size_t mark = bom_length(text->data, text->length);
    if (mark)
        memmove(text->data, text->data + mark, (text->length -= mark) + 1);
}

bool file_read(const char *path, struct str *bytes, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(err, "%s: %m", path);
    str_clear(bytes);
    char block[1 << 16];
    for (size_t length; bytes->length <= FILE_MAX_TEXT && (length = fread(block, 1, sizeof block, file));)
        str_append(bytes, block, length);
    bool ok = !ferror(file) || fail(err, "%s: %m", path);
    fclose(file);
    return ok && (bytes->length <= FILE_MAX_TEXT || fail(err, "%s: over %d MiB", path, FILE_MAX_TEXT >> 20));
}

bool file_read_text(const char *path, struct str *text, struct error *err)
{
    if (!file_read(path, text, err))
        return false;
    drop_bom(text);
    return true;
}

bool file_is_same(const char *path, const struct stat *other)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == other->st_dev && status.st_ino == other->st_ino;
}

bool file_has_content(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

/* Returns false only if another process holds the lock. A file system without locks counts as success. */
static bool lock(int fd, int how)
{
    return TEMP_FAILURE_RETRY(flock(fd, how)) == 0 || errno != EWOULDBLOCK;
}

/* Returns whether `fd` is still the file at `path`. The lock's previous holder may have renamed or removed
 * it. */
static bool is_still_at(int fd, const char *path)
{
    struct stat status;
    return fstat(fd, &status) != 0 || file_is_same(path, &status);
}

int folder_lock(const char *path, const char *name, struct error *err)
{
    if (!folder_create(path, err))
        return -1;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_set(err, "%s: %m", path);
    } else if (!lock(fd, LOCK_EX | LOCK_NB) || !is_still_at(fd, path)) {
        error_set(err, "%s: another run is writing it", name);
        close(fd);
        return -1;
    }
    return fd;
}

char *path_in_installation(const char *name)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        die("/proc/self/exe: %m");
    char *path = xformat("%s/%s", dirname(dirname(program)), name);
    free(program);
    return path;
}

char *path_without_end_slash(const char *path)
{
    char *copy = xstrdup(path);
    for (size_t length = strlen(copy); length > 1 && copy[length - 1] == '/';)
        copy[--length] = '\0';
    return copy;
}

char *path_hidden_sibling(const char *path, const char *ending)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return xformat("%.*s.%s.%s", (int)(name - path), path, name, ending);
}

/* Opens, locks and empties the temporary file. All writers of a path share one temporary name, so a killed
 * writer's file is reused and does not accumulate. If the previous writer renamed the file while we waited
 * for the lock, the loop opens a new one. */
static FILE *open_temporary(const char *path)
{
    for (int fd; (fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)) >= 0; close(fd)) {
        if (!lock(fd, LOCK_EX | LOCK_NB))
            lock(fd, LOCK_EX);
        if (!is_still_at(fd, path))
            continue;
        FILE *stream = ftruncate(fd, 0) == 0 ? fdopen(fd, "w") : NULL;
        if (!stream)
            close(fd);
        return stream;
    }
    return NULL;
}

bool atomic_file_begin(struct atomic_file *file, const char *path, struct error *err)
{
    /* Write a device, a pipe or a link directly, since a rename would replace it with a regular file. */
    struct stat status;
    bool replace = lstat(path, &status) != 0 || S_ISREG(status.st_mode);
    char *temporary = replace ? path_hidden_sibling(path, "writing") : NULL;
    FILE *stream = replace ? open_temporary(temporary) : fopen(path, "we");
    if (!stream) {
        error_set(err, "%s: %m", path);
        free(temporary);
        return false;
    }
    *file = (struct atomic_file){stream, xstrdup(path), temporary};
    return true;
}

static void atomic_file_close(struct atomic_file *file, bool committed)
{
    if (!committed && file->temporary)
        unlink(file->temporary);
    fclose(file->stream);
    free(file->path);
    free(file->temporary);
}

void atomic_file_abandon(struct atomic_file *file)
{
    atomic_file_close(file, false);
}

bool atomic_file_commit(struct atomic_file *file, struct error *err)
{
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream);
    if (ok && file->temporary)
        ok = fsync(fileno(file->stream)) == 0 && rename(file->temporary, file->path) == 0;
    if (!ok)
        error_set(err, "%s: %m", file->path);
    atomic_file_close(file, ok);
    return ok;
}

bool file_write(const char *path, const void *bytes, size_t length, struct error *err)
{
    struct atomic_file file;
    if (!atomic_file_begin(&file, path, err))
        return false;
    if (length) /* an empty string may have no data */
        fwrite(bytes, 1, length, file.stream);
    return atomic_file_commit(&file, err);
}

/* rename() cannot replace a folder that is not empty, or a file with a folder or the reverse. In those cases,
 * move the existing `path` to `old` first, and move it back if the second rename fails. */
static bool replace_by_renaming(const char *temporary, const char *path, const char *old, struct error *err)
{
    if (rename(temporary, path) == 0)
        return true;
    bool in_the_way = errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR || errno == EISDIR;
    if (!in_the_way || rename(path, old) != 0)
        return fail(err, "%s: %m", path);
    if (rename(temporary, path) == 0)
        return true;
    error_set(err, "%s: %m", path);
    rename(old, path);
    return false;
}

bool folder_commit(const char *temporary, const char *path, struct error *err)
{
    char *old = xformat("%s.old", temporary);
    bool ok = folder_remove(old, err) && replace_by_renaming(temporary, path, old, err);
    ok = ok && folder_remove(old, err);
    free(old);
    return ok;
}

bool file_write_in(const char *folder, const char *name, const struct str *text, struct error *err)
{
    char *path = xformat("%s/%s", folder, name);
    bool ok = file_write(path, text->data, text->length, err);
    free(path);
    return ok;
}
