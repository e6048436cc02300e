/* Tests of parsing JSON, emitting JSON, and adding fields to records. */
#include <limits.h>

#include "base/hash.h"
#include "base/memory.h"
#include "check.h"
#include "stream/record.h"

static struct json_doc doc;
static struct error err;
static struct str out;

static bool parses(const char *text)
{
    return json_parse(&doc, text, strlen(text), &err);
}

static struct json parsed(const char *text)
{
    REQUIRE(parses(text), err);
    return json_root(&doc);
}

static void accepts_valid_json(void)
{
    static const char *const texts[] = {"{}",
                                        "[]",
                                        " {\t\"a\" : [ 1 , {} ]\r\n} \n",
                                        "[-0,0.5,1e5,1E+5,-1.5e-3]",
                                        "[true,false,null]",
                                        "\"\"",
                                        "42",
                                        " null",
                                        "{\"\":{\"\":[]}}",
                                        "[\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\"]",
                                        "[\"é♞😀\x7f\"]"};
    for (int i = 0; i < LENGTH(texts); i++)
        CHECK_THAT(parses(texts[i]), "%s: %s", texts[i], err.message);
}

static void refuses_invalid_json(void)
{
    static const char *const texts[] = {"",
                                        " ",
                                        "{",
                                        "[1",
                                        "[1,]",
                                        "[,1]",
                                        "[1 2]",
                                        "[1,,2]",
                                        "[1:2]",
                                        "[1}",
                                        "[]]",
                                        "{}{}",
                                        "{},",
                                        "1 2",
                                        "tru",
                                        "{\"a\"}",
                                        "{\"a\":}",
                                        "{\"a\":1,}",
                                        "{\"a\" 1}",
                                        "{\"a\"::1}",
                                        "{\"a\":1 \"b\":2}",
                                        "{\"a\":\"b\":\"c\"}",
                                        "{1:2}",
                                        "{a:1}",
                                        "{'a':1}",
                                        "{[]:1}",
                                        "[tru]",
                                        "[truex]",
                                        "[NaN]",
                                        "[-Infinity]",
                                        "[01]",
                                        "[1.]",
                                        "[.5]",
                                        "[+1]",
                                        "[-]",
                                        "[1e]",
                                        "[1x]",
                                        "[0x1]",
                                        "\"a",
                                        "[\"\\x\"]",
                                        "[\"\\u12\"]",
                                        "[\"\t\"]",
                                        "[\"\xe9\"]",
                                        "[\"\xc0\x80\"]",
                                        "[\"\xed\xa0\x80\"]",
                                        "[1] // one"};
    for (int i = 0; i < LENGTH(texts); i++)
        CHECK_THAT(!parses(texts[i]), "accepted %s", texts[i]);
    CHECK(!json_parse(&doc, "{}\0x", 4, &err));
    CHECK(!parses("[1,x]"));
    CHECK_TEXT(err.message, "not valid JSON: an unexpected character at byte 4 ('x]')");
}

static bool parses_nested(const char *open, int depth, const char *close)
{
    str_clear(&out);
    for (int i = 0; i <= 2 * depth; i++)
        str_puts(&out, i < depth ? open : i > depth ? close : "0");
    return parses(out.data);
}

static void nesting_has_a_limit(void)
{
    CHECK(parses_nested("[", JSON_MAX_DEPTH, "]"));
    CHECK(parses_nested("{\"k\":[0,0,0,0,0,0,0,0,0],\"a\":", JSON_MAX_DEPTH - 1, "}"));
    CHECK(!parses_nested("[", JSON_MAX_DEPTH + 1, "]") && strstr(err.message, "nesting deeper than 200"));
    /* Without the early depth check, jsmn would take about an hour on this. */
    CHECK(!parses_nested("[", 2000000, "]") && strstr(err.message, "nesting deeper than 200"));
}

static void strings_are_decoded(void)
{
    struct json root =
        parsed("{\"k\\u0065y\":\"\\\"\\\\\\/\\n\\u00e9\\ud83d\\ude00\\ud83dx\",\"nul\":\"a\\u0000\"}");
    char text[16];
    CHECK(json_chars(json_get(root, "key"), text, sizeof text));
    CHECK_TEXT(text, "\"\\/\né😀\xef\xbf\xbdx");
    CHECK(json_chars(json_get(root, "key"), text, 15) && !json_chars(json_get(root, "key"), text, 14));
    CHECK(!json_chars(json_get(root, "nul"), text, sizeof text) && !json_equals(json_get(root, "nul"), "a"));
    CHECK(!json_get(root, "ke").doc && !json_get(root, "nulls").doc);
}

static void numbers_convert_when_they_fit(void)
{
    long whole = 0;
    double real = 0;
    CHECK(json_long(parsed("9007199254740993"), &whole) && whole == 9007199254740993);
    CHECK(json_long(parsed("-3.0"), &whole) && whole == -3);
    CHECK(json_long(parsed("5e4"), &whole) && whole == 50000);
    CHECK(!json_long(parsed("3.5"), &whole) && !json_long(parsed("\"3\""), &whole));
    CHECK(!json_long(parsed("99999999999999999999"), &whole) && !json_double(parsed("1e999"), &real));
    CHECK(json_double(parsed("-2.5e-1"), &real) && real == -0.25);
}

static void numbers_are_the_doubles_that_strtod_gives(void)
{
    struct rng rng = {1};
    for (int round = 0; round < 20000; round++) {
        double real, size = rng_uniform(&rng) * pow(10, (double)rng_below(&rng, 18));
        str_clear(&out);
        str_printf(&out, "%.*f", (int)rng_below(&rng, 18), round % 2 ? size : -size);
        double expected = strtod(out.data, NULL);
        CHECK_THAT(json_double(parsed(out.data), &real) && real == expected &&
                       !signbit(real) == !signbit(expected),
                   "%s", out.data);
    }
}

/* The keys differ only in the middle, so they all collide in the hash table. Larger objects have no table. */
static void every_key_is_found_however_many_there_are(void)
{
    for (int count = 1; count <= JSON_KEY_SLOTS + 1; count++) {
        char key[16];
        str_clear(&out);
        for (int i = 0; i < count; i++)
            str_printf(&out, "%c\"k%03dk\":%d", i ? ',' : '{', i, i);
        str_putc(&out, '}');
        struct json root = parsed(out.data);
        for (int i = 0; i <= count; i++) {
            long value = -1;
            snprintf(key, sizeof key, "k%03dk", i);
            json_long(json_get(root, key), &value);
            CHECK(value == (i < count ? i : -1));
        }
    }
    CHECK(json_is_true(json_get(parsed("{\"\":true}"), "")) && !json_get(parsed("{}"), "").doc);
    CHECK(!json_get(parsed("[\"a\",1]"), "a").doc && !json_get(parsed("{\"\\n\":1}"), "\\n").doc);
}

static void lookups_chain_and_the_last_key_wins(void)
{
    struct json root = parsed("{\"a\":1,\"b\":{\"a\":[2,[3,4],true]},\"a\":null}");
    struct json list = json_get(json_get(root, "b"), "a"), third = json_next(json_next(json_first(list)));
    CHECK(json_type(json_get(root, "a")) == JSON_NULL && !json_present(json_get(root, "a")));
    CHECK(json_count(list) == 3 && json_is_true(third) && !json_next(third).doc);
    CHECK(json_type(json_first(json_get(json_get(root, "x"), "y"))) == JSON_ABSENT);
}

static void emits_compact_json(void)
{
    str_clear(&out);
    emit_open(&out, NULL, '{');
    emit_string(&out, "a\"", "[\\\n\x01é\xff{");
    emit_open(&out, "b", '[');
    emit_long(&out, NULL, -7);
    emit_double(&out, NULL, 0.1);
    emit_double(&out, NULL, NAN);
    emit_bool(&out, NULL, true);
    emit_copy(&out, NULL, parsed("[1,\r\n2.50]"));
    emit_close(&out, ']');
    emit_string(&out, "c", NULL);
    emit_close(&out, '}');
    CHECK_TEXT(out.data,
               "{\"a\\\"\":\"[\\\\\\n\\u0001é\\ufffd{\",\"b\":[-7,0.1,null,true,[1,2.50]],\"c\":null}");
    str_clear(&out);
    emit_long(&out, NULL, LONG_MIN);
    emit_long(&out, NULL, 0);
    emit_long(&out, NULL, LONG_MAX);
    CHECK_TEXT(out.data, "-9223372036854775808,0,9223372036854775807");
}

static void any_bytes_emit_as_valid_json_and_ascii_round_trips(void)
{
    struct rng rng = {1};
    struct str back = {0};
    for (int round = 0; round < 2000; round++) {
        char bytes[24];
        bool ascii = round % 2;
        for (int i = 0; i < LENGTH(bytes); i++)
            bytes[i] = (char)rng_below(&rng, ascii ? 128 : 256);
        str_clear(&out);
        str_clear(&back);
        emit_bytes(&out, NULL, bytes, sizeof bytes);
        CHECK(json_string(parsed(out.data), &back));
        CHECK(!ascii || (back.length == sizeof bytes && !memcmp(back.data, bytes, sizeof bytes)));
    }
    str_free(&back);
}

/* Returns the output line after adding `field` with the value 1, or the error message if the line is bad. If
 * `field` is NULL, nothing is added. */
static const char *filtered(const char *line, const char *field)
{
    struct record record = {0};
    str_puts(&record.line, line);
    str_clear(&out);
    if (record_parse(&record)) {
        if (field)
            emit_long(&record.added, field, 1);
        record_render(&record, &out);
    } else {
        str_puts(&out, record.bad.message);
    }
    record_free(&record);
    return out.data;
}

static void records_keep_their_bytes(void)
{
    CHECK_TEXT(filtered("{\"a\": 1.50, \"\\u00e9\":[1e3, 12345678901234567890]}", "n"),
               "{\"a\": 1.50,\"\\u00e9\":[1e3, 12345678901234567890],\"n\":1}\n");
    CHECK_TEXT(filtered("{}", "n"), "{\"n\":1}\n");
    CHECK_TEXT(filtered("{\"a\":2}", NULL), "{\"a\":2}\n");
    CHECK_TEXT(filtered("[1]", NULL), "not a JSON object");
    CHECK_TEXT(filtered("null", NULL), "not a JSON object");
    CHECK(strstr(filtered("{\"a\":NaN}", NULL), "at byte 6 ('NaN}')"));
    CHECK(strstr(filtered("[", NULL), "end at byte 2; each line must be one object"));
}

static void a_new_field_removes_the_old_value_and_its_derived_fields(void)
{
    CHECK_TEXT(filtered("{\"n\":0,\"a\":{\"n\":0},\"\\u006e\":0}", "n"), "{\"a\":{\"n\":0},\"n\":1}\n");
    CHECK_TEXT(filtered("{\"fen\":0,\"move\":0,\"regret_cp\":0}", "move"), "{\"fen\":0,\"move\":1}\n");
    CHECK_TEXT(filtered("{\"target_move\":0}", "teacher_moves"), "{\"target_move\":0,\"teacher_moves\":1}\n");
}

int main(void)
{
    RUN(accepts_valid_json);
    RUN(refuses_invalid_json);
    RUN(nesting_has_a_limit);
    RUN(strings_are_decoded);
    RUN(numbers_convert_when_they_fit);
    RUN(numbers_are_the_doubles_that_strtod_gives);
    RUN(every_key_is_found_however_many_there_are);
    RUN(lookups_chain_and_the_last_key_wins);
    RUN(emits_compact_json);
    RUN(any_bytes_emit_as_valid_json_and_ascii_round_trips);
    RUN(records_keep_their_bytes);
    RUN(a_new_field_removes_the_old_value_and_its_derived_fields);
    return tests_status();
}
