#include "stream/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

struct spool {
    FILE *file;
    char *folder;
    bool default_folder;
    int write_errno; /* of the first write that failed */
    long size;
    size_t label_size;
    char buffer[1 << 16];
};

static bool fail_with(const struct spool *spool, int code, struct error *err)
{
    return fail(err, "cannot keep the input in a temporary file in %s: %s%s", spool->folder, strerror(code),
                spool->default_folder ? "; TMPDIR chooses its folder" : "");
}

static FILE *open_nameless(const char *folder)
{
    char *path = xformat("%s/chesspipe-spool-XXXXXX", folder);
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && (fd = mkostemp(path, O_CLOEXEC)) >= 0) /* some file systems lack O_TMPFILE */
        unlink(path);
    free(path);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

struct spool *spool_create(const char *folder, struct error *err)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    if ((spool->default_folder = !folder))
        folder = getenv("TMPDIR");
    spool->folder = xstrdup(folder && *folder ? folder : "/var/tmp"); /* /tmp is often held in memory */
    if (!(spool->file = open_nameless(spool->folder))) {
        fail_with(spool, errno, err);
        spool_close(spool);
        return NULL;
    }
    setvbuf(spool->file, spool->buffer, _IOFBF, sizeof spool->buffer);
    return spool;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->file)
        fclose(spool->file);
    free(spool->folder);
    free(spool);
}

void spool_write(struct spool *spool, const void *bytes, size_t length)
{
    if (length && !spool->write_errno && !fwrite_unlocked(bytes, length, 1, spool->file))
        spool->write_errno = errno;
    spool->size += (long)length;
}

long spool_size(const struct spool *spool)
{
    return spool->size;
}

bool spool_check(const struct spool *spool, struct error *err)
{
    return !spool->write_errno || fail_with(spool, spool->write_errno, err);
}

bool spool_flush(struct spool *spool, struct error *err)
{
    return spool_check(spool, err) && (fflush(spool->file) == 0 || fail_with(spool, errno, err));
}

bool spool_read(const struct spool *spool, long offset, void *bytes, size_t length, struct error *err)
{
    ssize_t got = pread(fileno(spool->file), bytes, length, offset);
    return got == (ssize_t)length || fail_with(spool, got < 0 ? errno : EIO, err);
}

/* ---- Entries. Each is stored as a 32-bit length, the label, and that many bytes. ---- */

static _Noreturn void die_with(const struct spool *spool, int code)
{
    struct error err = {0};
    fail_with(spool, code, &err);
    die("%s", err.message);
}

struct spool *spool_create_for_entries(size_t label_size)
{
    struct error err = {0};
    struct spool *spool = spool_create(NULL, &err);
    if (!spool)
        die("%s", err.message);
    spool->label_size = label_size;
    return spool;
}

void spool_put(struct spool *spool, const void *label, const struct str *bytes)
{
    uint32_t length = bytes->length;
    spool_write(spool, &length, sizeof length);
    spool_write(spool, label, spool->label_size);
    spool_write(spool, bytes->data, length);
    if (spool->write_errno)
        die_with(spool, spool->write_errno);
}

void spool_rewind(struct spool *spool)
{
    if (fseek(spool->file, 0, SEEK_SET) != 0)
        die_with(spool, errno);
}

static void read_or_die(struct spool *spool, void *bytes, size_t length)
{
    if (length && !fread_unlocked(bytes, length, 1, spool->file))
        die_with(spool, errno);
}

bool spool_next(struct spool *spool, void *label, struct str *bytes)
{
    uint32_t length;
    if (!fread_unlocked(&length, sizeof length, 1, spool->file)) {
        if (ferror_unlocked(spool->file))
            die_with(spool, errno);
        return false;
    }
    read_or_die(spool, label, spool->label_size);
    RESERVE(bytes->data, bytes->capacity, (size_t)length + 1);
    read_or_die(spool, bytes->data, length);
    bytes->data[bytes->length = length] = '\0';
    return true;
}
