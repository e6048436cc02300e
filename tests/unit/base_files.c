/* Tests of reading lines from plain and compressed files, and of journals. */
#include <zstd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"
#include "check.h"
#include "stream/input.h"
#include "stream/journal.h"

static char folder[] = "/tmp/chesspipe-test-XXXXXX", *path;
static struct error err;
static struct str seen;
static bool cut;

static void save(const char *bytes, size_t length)
{
    err = (struct error){0};
    REQUIRE(file_write(path, bytes, length, &err), err);
}

/* Saves the bytes as a file and reads it back. Returns its lines, each followed by a bar. */
static const char *lines_of(const char *bytes, size_t length)
{
    save(bytes, length);
    struct input *in = input_open(path, &err);
    REQUIRE(in, err);
    input_allow_cut(in);
    struct str line = {0};
    for (str_clear(&seen); input_line(in, &line, &err);)
        str_printf(&seen, "%s|", line.data);
    cut = input_was_cut(in);
    input_close(in);
    str_free(&line);
    return seen.data;
}
#define LINES_OF(literal) lines_of(literal, sizeof(literal) - 1)

static void plain_lines(void)
{
    CHECK_TEXT(LINES_OF(""), "");
    CHECK_TEXT(LINES_OF("a"), "a|");
    CHECK_TEXT(LINES_OF("\xef\xbb\xbfone\r\n\ntwo\n"), "one||two|");
    CHECK(!*LINES_OF("\xff\xfe{\0}\0") && strstr(err.message, "UTF-16"));
}

static void a_crlf_is_one_line_end_wherever_a_block_ends(void)
{
    enum { BLOCK = 1 << 17 };
    struct str text = {0}, line = {0};
    for (int length = BLOCK - 2; length <= BLOCK; length++) {
        str_clear(&text);
        str_printf(&text, "%*s\r\n\na\u00A0b\r\rc\r\n", length, "");
        save(text.data, text.length);
        struct input *in = input_open(path, &err);
        REQUIRE(in && input_text_line(in, &line, &err), err);
        CHECK(line.length == (size_t)length);
        for (str_clear(&seen); input_text_line(in, &line, &err);)
            str_printf(&seen, "%ld:%s|", input_line_number(in), line.data);
        CHECK_TEXT(seen.data, "2:|3:a b|4:|5:c|");
        input_close(in);
    }
    str_free(&text);
    str_free(&line);
}

static void an_overlong_line_is_refused(void)
{
    char *text = memset(xcalloc(INPUT_MAX_LINE + 1, 1), 'x', INPUT_MAX_LINE + 1);
    CHECK(strlen(lines_of(text, INPUT_MAX_LINE)) == INPUT_MAX_LINE + 1 && !err.failed);
    CHECK(!*lines_of(text, INPUT_MAX_LINE + 1) && strstr(err.message, ":1: a line longer than 16 MiB"));
    free(text);
}

/* Appends `text` as pzstd would: a skippable frame, then a data frame. */
static void add_frame(struct str *archive, const char *text, size_t length)
{
    size_t room = ZSTD_compressBound(length);
    char *frame = xcalloc(room, 1);
    str_append(archive, "\x50\x2a\x4d\x18\4\0\0\0size", 12);
    str_append(archive, frame, ZSTD_compress(frame, room, text, length, 1));
    free(frame);
}

static void lines_may_span_zstd_frames(void)
{
    struct str text = {0}, want = {0}, archive = {0};
    for (int i = 0; i < 100000; i++) {
        str_printf(&text, "line %d\n", i);
        str_printf(&want, "line %d|", i);
    }
    const size_t ends[] = {0, 3, 3, 3 + (1 << 17), 700001, text.length};
    for (int i = 1; i < LENGTH(ends); i++)
        add_frame(&archive, text.data + ends[i - 1], ends[i] - ends[i - 1]);
    CHECK(!strcmp(lines_of(archive.data, archive.length), want.data) && !cut && !err.failed);

    lines_of(archive.data, archive.length - 5);
    CHECK(cut && !err.failed && seen.length > 700001 && seen.length < want.length);
    CHECK(!strncmp(seen.data, want.data, seen.length)); /* whole lines only */

    archive.data[12] ^= 1;
    CHECK(!*lines_of(archive.data, archive.length) && strstr(err.message, "damaged zstd data"));
    str_free(&text);
    str_free(&want);
    str_free(&archive);
}

#define SETTINGS "{\"nodes\":50000,\"engine\":\"Stockfish 15.1\"}"

/* Opens the journal, reads it, and appends `entry` unless that is NULL. Returns the "n" of each old entry,
 * followed by a bar, or the error message if the journal is refused. */
static const char *resume(const char *settings, const char *entry)
{
    err = (struct error){0};
    struct journal *journal = journal_open(path, settings, &err);
    if (!journal)
        return err.message + strlen(path);
    str_clear(&seen);
    long n = 0;
    while (json_long(json_get(journal_next(journal, &err), "n"), &n))
        str_printf(&seen, "%ld|", n);
    REQUIRE(!err.failed && (!entry || journal_append(journal, entry, &err)), err);
    journal_close(journal);
    return seen.data;
}

static void save_version_1_journal(const char *tail)
{
    REQUIRE(file_read_text("tests/fixtures/base/journal-v1.jsonl", &seen, &err), err);
    str_puts(&seen, tail);
    save(seen.data, seen.length);
}

static void a_journal_drops_an_interrupted_last_line(void)
{
    save_version_1_journal("{\"n\":3}");
    CHECK_TEXT(resume(SETTINGS, "{\"n\":4}"), "1|2|");
    CHECK_TEXT(resume(SETTINGS, NULL), "1|2|4|");
    save("{\"journal_v", 11);
    CHECK_TEXT(resume(SETTINGS, "{\"n\":5}"), "");
    CHECK_TEXT(resume(SETTINGS, NULL), "5|");
}

static void a_mismatched_or_locked_journal_is_refused_and_unchanged(void)
{
    save_version_1_journal("");
    CHECK_TEXT(resume("{\"nodes\":10}", NULL), ": cannot resume: it was made with nodes 50000, not 10");
    CHECK_TEXT(resume("{\"nodes\":50000,\"engine\":\"Stockfish 15.1\",\"newer\":null}", NULL), "1|2|");
    CHECK_TEXT(resume("{\"nodes\":50000,\"engine\":\"Stockfish 15.1\",\"newer\":true}", NULL),
               ": cannot resume: it was made with newer null, not true");
    struct journal *holder = journal_open(path, SETTINGS, &err);
    CHECK_TEXT(resume(SETTINGS, NULL), ": in use by another process");
    journal_close(holder);

    save("abc", 3);
    CHECK_TEXT(resume(SETTINGS, NULL), ":1: not a chesspipe journal");
    struct sha256 sum = {0};
    CHECK(sha256_of_file(path, &sum, &err));
    CHECK_TEXT(sum.hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"); /* of "abc" */
}

int main(void)
{
    if (!mkdtemp(folder))
        die("%s: %m", folder);
    path = xformat("%s/file", folder);
    RUN(plain_lines);
    RUN(a_crlf_is_one_line_end_wherever_a_block_ends);
    RUN(an_overlong_line_is_refused);
    RUN(lines_may_span_zstd_frames);
    RUN(a_journal_drops_an_interrupted_last_line);
    RUN(a_mismatched_or_locked_journal_is_refused_and_unchanged);
    REQUIRE(folder_remove(folder, &err), err);
    return tests_status();
}
