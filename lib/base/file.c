#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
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
        ok = mkdir(prefix, 0777) == 0 || folder_exists(prefix) || fail(err, "%s: %m", prefix);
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

bool file_would_replace(const char *output, const struct stat *input)
{
    struct stat status;
    return output && S_ISREG(input->st_mode) && stat(output, &status) == 0 &&
           status.st_dev == input->st_dev && status.st_ino == input->st_ino;
}

bool file_begin(struct new_file *file, const char *path, struct error *err)
{
    /* A device, a pipe or a link is written through: renaming would put a plain file in its place. */
    struct stat status;
    bool replace = lstat(path, &status) != 0 || S_ISREG(status.st_mode);
    char *temporary = replace ? xformat("%s.%d.tmp", path, getpid()) : NULL;
    FILE *stream = fopen(replace ? temporary : path, "we");
    if (!stream) {
        error_set(err, "%s: %m", path);
        free(temporary);
        return false;
    }
    *file = (struct new_file){stream, xstrdup(path), temporary};
    return true;
}

static void file_close(struct new_file *file, bool committed)
{
    if (!committed && file->temporary)
        unlink(file->temporary);
    fclose(file->stream);
    free(file->path);
    free(file->temporary);
}

void file_abandon(struct new_file *file)
{
    file_close(file, false);
}

bool file_commit(struct new_file *file, struct error *err)
{
    bool ok = fflush(file->stream) == 0 && !ferror(file->stream);
    if (ok && file->temporary)
        ok = fsync(fileno(file->stream)) == 0 && rename(file->temporary, file->path) == 0;
    if (!ok)
        error_set(err, "%s: %m", file->path);
    file_close(file, ok);
    return ok;
}

bool file_write(const char *path, const void *bytes, size_t length, struct error *err)
{
    struct new_file file;
    if (!file_begin(&file, path, err))
        return false;
    fwrite(bytes, 1, length, file.stream);
    return file_commit(&file, err);
}

bool folder_commit(const char *temporary, const char *path, struct error *err)
{
    /* The old folder steps aside first: a kill leaves the old one, none or the new one, but never a part. */
    char *old = xformat("%s.old", temporary);
    bool ok = folder_remove(old, err);
    if (ok && ((rename(path, old) != 0 && errno != ENOENT) || rename(temporary, path) != 0))
        ok = fail(err, "%s: %m", path);
    ok = ok && folder_remove(old, err);
    free(old);
    return ok;
}

FILE *file_spool(const char *folder, struct error *err)
{
    if (!folder)
        folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/var/tmp"; /* /tmp is often held in memory */
    char *path = xformat("%s/chesspipe-spool-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    FILE *spool = fd < 0 ? NULL : fdopen(fd, "w+");
    if (spool)
        unlink(path);
    else
        error_set(err, "cannot make a scratch file in %s: %m", folder);
    free(path);
    return spool;
}

bool file_write_in(const char *folder, const char *name, const struct str *text, struct error *err)
{
    char *path = xformat("%s/%s", folder, name);
    bool ok = file_write(path, text->data, text->length, err);
    free(path);
    return ok;
}

bool file_spares(const char *output, const char *input, struct error *err)
{
    struct stat status;
    bool same = input && stat(input, &status) == 0 && file_would_replace(output, &status);
    return !same || fail(err, "%s is an input, and would be replaced", output);
}
