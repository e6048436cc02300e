#include "stream/input.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/spelling.h"
#include "stream/failure.h"

enum { BLOCK = 1 << 17, MAX_WINDOW_LOG = 31 /* what `zstd --long=31` writes */ };

struct input {
    const char *name;
    int fd;
    off_t size, bytes_read; /* before decompression; `size` is 0 for a pipe */
    bool started, ended;    /* the first block has been returned; read() has returned 0 */
    bool may_be_cut, cut;   /* see input_allow_cut */
    bool unterminated;      /* the latest line had no line end */
    bool after_cr;          /* the latest line ended at a CR, so an LF that follows belongs to it */
    ZSTD_DStream *zstd;     /* NULL for an uncompressed file */
    bool in_frame;          /* zstd is in the middle of a frame */
    bool output_pending;    /* zstd filled the last block, and may have more output without more input */
    ZSTD_inBuffer raw;      /* the filled and consumed parts of raw_bytes, even without zstd */
    const char *rest;       /* the unread part of the current block */
    size_t rest_length;
    long line;
    char raw_bytes[BLOCK], decompressed[BLOCK];
};

/* Refills raw_bytes with at least `minimum` bytes. Stops sooner at the end of the file or at a newline, so
 * that a short line from a pipe is not held back. */
static bool refill(struct input *in, size_t minimum, struct error *err)
{
    in->raw = (ZSTD_inBuffer){in->raw_bytes, 0, 0};
    while (in->raw.size < minimum && !in->ended && !memchr(in->raw_bytes, '\n', in->raw.size)) {
        ssize_t count = read(in->fd, in->raw_bytes + in->raw.size, BLOCK - in->raw.size);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return fail(err, "%s: %m", in->name);
        in->ended = count == 0;
        if (in->ended && pipe_is_unfinished(in->fd))
            return fail(err, "%s: an earlier program of the pipeline failed or was killed", in->name);
        in->raw.size += count;
        in->bytes_read += count;
    }
    return true;
}

/* Reads the first bytes, and starts a decompressor if they begin a zstd frame. pzstd begins with a skippable
 * frame. */
static bool detect_zstd(struct input *in, struct error *err)
{
    if (!refill(in, sizeof(uint32_t), err))
        return false;
    uint32_t magic;
    memcpy(&magic, in->raw_bytes, sizeof magic);
    magic = le32toh(magic);
    if (magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        in->zstd = ZSTD_createDStream();
        if (!in->zstd)
            die("out of memory");
        ZSTD_DCtx_setParameter(in->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    }
    return true;
}

struct input *input_open(const char *path, struct error *err)
{
    bool is_stdin = !strcmp(path, "-");
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set(err, "%s: %m", path);
        return NULL;
    }
    struct input *in = xcalloc(1, sizeof *in);
    in->name = is_stdin ? "stdin" : path;
    in->fd = fd;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        in->size = status.st_size;
    if (detect_zstd(in, err))
        return in;
    input_close(in);
    return NULL;
}

void input_close(struct input *in)
{
    if (!in)
        return;
    if (in->fd != STDIN_FILENO)
        close(in->fd);
    ZSTD_freeDStream(in->zstd);
    free(in);
}

static size_t plain_block(struct input *in, const char **bytes, struct error *err)
{
    if (in->raw.pos == in->raw.size && !refill(in, 1, err))
        return 0;
    *bytes = in->raw_bytes;
    return in->raw.pos = in->raw.size;
}

static size_t zstd_block(struct input *in, const char **bytes, struct error *err)
{
    ZSTD_outBuffer out = {in->decompressed, BLOCK, 0};
    while (out.pos == 0) {
        if (in->raw.pos == in->raw.size && !in->output_pending && !refill(in, 1, err))
            return 0;
        if (in->raw.size == 0) { /* the end of the file */
            if (in->in_frame && !in->may_be_cut)
                return fail(err, "%s: the archive is cut off, so records are missing", in->name);
            if (in->in_frame && !in->cut)
                note("%s: the archive is cut off; its unfinished last record is dropped", in->name);
            in->cut = in->in_frame;
            return 0;
        }
        size_t wanted = ZSTD_decompressStream(in->zstd, &out, &in->raw);
        if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge)
            return fail(err, "%s: its zstd window is over %d GiB", in->name, 1 << (MAX_WINDOW_LOG - 30));
        if (ZSTD_isError(wanted))
            return fail(err, "%s: damaged zstd data: %s", in->name, ZSTD_getErrorName(wanted));
        in->in_frame = wanted != 0;
        in->output_pending = in->in_frame && out.pos == out.size;
    }
    *bytes = in->decompressed;
    return out.pos;
}

size_t input_block(struct input *in, const char **bytes, struct error *err)
{
    size_t length = in->rest_length;
    if (length) {
        *bytes = in->rest;
        in->rest_length = 0;
        return length;
    }
    length = in->zstd ? zstd_block(in, bytes, err) : plain_block(in, bytes, err);
    if (in->started || !length)
        return length;
    in->started = true;
    if (length >= 2 && (!memcmp(*bytes, "\xff\xfe", 2) || !memcmp(*bytes, "\xfe\xff", 2)))
        return fail(err, "%s:1: the file is UTF-16; save it as UTF-8", in->name);
    size_t skip = bom_length(*bytes, length);
    *bytes += skip;
    return length > skip ? length - skip : input_block(in, bytes, err);
}

size_t input_peek(struct input *in, const char **bytes, struct error *err)
{
    in->rest_length = input_block(in, &in->rest, err);
    *bytes = in->rest;
    return in->rest_length;
}

static const char *find_line_end(const char *bytes, size_t length, bool or_cr)
{
    const char *lf = memchr(bytes, '\n', length);
    const char *cr = or_cr ? memchr(bytes, '\r', lf ? (size_t)(lf - bytes) : length) : NULL;
    return cr ? cr : lf;
}

static bool read_line(struct input *in, bool cr_ends, struct str *line, struct error *err)
{
    str_clear(line);
    for (bool whole = false; !whole;) {
        if (!in->rest_length && !(in->rest_length = input_block(in, &in->rest, err))) {
            if (err->failed || in->cut || !line->length)
                return false;
            in->unterminated = true;
            break;
        }
        const char *end = find_line_end(in->rest, in->rest_length, cr_ends);
        size_t length = end ? (size_t)(end - in->rest) : in->rest_length;
        if (line->length + length > INPUT_MAX_LINE)
            return fail(err, "%s:%ld: a line longer than %d MiB", in->name, in->line + 1,
                        INPUT_MAX_LINE >> 20);
        /* An LF directly after the previous line's CR completes a CRLF, and does not end an empty line. */
        whole = end && !(in->after_cr && *in->rest == '\n');
        in->after_cr = end && *end == '\r';
        str_append(line, in->rest, length);
        in->rest += length + !!end;
        in->rest_length -= length + !!end;
    }
    if (line->length && line->data[line->length - 1] == '\r')
        line->data[--line->length] = '\0';
    in->line++;
    return refuse_failure_record(line, err) || fail_in(err, "%s:%ld", in->name, in->line);
}

bool input_line(struct input *in, struct str *line, struct error *err)
{
    return read_line(in, false, line, err);
}

bool input_text_line(struct input *in, struct str *line, struct error *err)
{
    if (!read_line(in, true, line, err))
        return false;
    drop_bom(line);
    replace_no_break_spaces(line);
    return !memchr(line->data, '\0', line->length) ||
           fail(err, "%s:%ld: not text in UTF-8: it has a NUL byte", in->name, in->line);
}

const char *input_name(const struct input *in)
{
    return in->name;
}

long input_line_number(const struct input *in)
{
    return in->line;
}

bool input_line_is_unterminated(const struct input *in)
{
    return in->unterminated;
}

double input_fraction(const struct input *in)
{
    size_t unread = in->raw.size - in->raw.pos + (in->zstd ? 0 : in->rest_length);
    return in->size ? ((double)in->bytes_read - (double)unread) / (double)in->size : 0;
}

void input_allow_cut(struct input *in)
{
    in->may_be_cut = true;
}

bool input_was_cut(const struct input *in)
{
    return in->cut;
}
