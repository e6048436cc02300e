#include "base/spool.h"

#include <stdint.h>

#include "base/file.h"
#include "base/memory.h"

struct spool {
    FILE *file;
    size_t label_size;
    char buffer[1 << 16];
};

static _Noreturn void spool_failed(void)
{
    die("cannot keep the input in a temporary file: %m; TMPDIR chooses its folder");
}

struct spool *spool_open(size_t label_size)
{
    struct error err = {0};
    struct spool *spool = xcalloc(1, sizeof *spool);
    if (!(spool->file = file_spool(NULL, &err)))
        die("%s", err.message);
    spool->label_size = label_size;
    setvbuf(spool->file, spool->buffer, _IOFBF, sizeof spool->buffer);
    return spool;
}

void spool_close(struct spool *spool)
{
    fclose(spool->file);
    free(spool);
}

static void put(struct spool *spool, const void *bytes, size_t length)
{
    if (length && !fwrite_unlocked(bytes, length, 1, spool->file))
        spool_failed();
}

void spool_put(struct spool *spool, const void *label, const struct str *bytes)
{
    uint32_t length = bytes->length;
    put(spool, &length, sizeof length);
    put(spool, label, spool->label_size);
    put(spool, bytes->data, length);
}

void spool_rewind(struct spool *spool)
{
    if (fseek(spool->file, 0, SEEK_SET) != 0)
        spool_failed();
}

static void take(struct spool *spool, void *bytes, size_t length)
{
    if (length && !fread_unlocked(bytes, length, 1, spool->file))
        spool_failed();
}

bool spool_next(struct spool *spool, void *label, struct str *bytes)
{
    uint32_t length;
    if (!fread_unlocked(&length, sizeof length, 1, spool->file)) {
        if (ferror_unlocked(spool->file))
            spool_failed();
        return false;
    }
    take(spool, label, spool->label_size);
    RESERVE(bytes->data, bytes->capacity, (size_t)length + 1);
    take(spool, bytes->data, length);
    bytes->data[bytes->length = length] = '\0';
    return true;
}
