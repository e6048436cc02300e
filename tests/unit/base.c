/* Tests of option parsing, the parallel map and the random number generator. */
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/parallel_map.h"
#include "check.h"

static bool flag;
static long nodes = 7;
static double rate = -1;
static int loss;
static struct string_list tags;
static const struct option options[] = {
    OPT_FLAG("flag", &flag, ""),         OPT_LONG("nodes", &nodes, 1, 100000, ""),
    OPT_DOUBLE("rate", &rate, 0, 1, ""), OPT_CHOICE("loss", &loss, "chunked|dense", ""),
    OPT_LIST("tag", &tags, "TAG", ""),   OPT_END,
};

static void the_command_line_sets_values(void)
{
    char *argv[] = {"test",         "a",     "--nodes", "5e4", "--tag=x=y", "--flag", "-",
                    "--loss=dense", "--tag", "z",       "--",  "--rate",    NULL};
    struct command command = {.name = "test", .options = options};
    command_parse(&command, LENGTH(argv) - 1, argv);
    struct str out = {0};
    options_emit(options, &out);
    CHECK_TEXT(out.data,
               "\"flag\":true,\"nodes\":50000,\"rate\":null,\"loss\":\"dense\",\"tag\":[\"x=y\",\"z\"]");
    CHECK(command.files.count == 3);
    CHECK_TEXT(command.files.items[1], "-");
    CHECK_TEXT(command.files.items[2], "--rate");
    str_free(&out);
}

static void values_are_checked(void)
{
    static const char *const refused[][2] = {
        {"nodes", "0"},  {"nodes", "100001"}, {"nodes", "1.5"}, {"nodes", ""},       {"nodes", "5k"},
        {"rate", "nan"}, {"rate", "0,5"},     {"loss", "dens"}, {"loss", "densely"}, {"flag", "2"}};
    struct error err = {0};
    for (int i = 0; i < LENGTH(refused); i++)
        CHECK_THAT(!option_set(options, refused[i][0], refused[i][1], &err), "took %s", refused[i][1]);
    CHECK(option_set(options, "nodes", "1", &err) && nodes == 1);
    CHECK(option_set(options, "rate", "1", &err) && rate == 1);
    CHECK(option_set(options, "flag", "No", &err) && !flag);
    CHECK(!option_set(options, "nodse", "1", &err));
    CHECK_TEXT(err.message, "unknown option 'nodse'; did you mean 'nodes'?");
}

enum { ITEMS = 300, SLOTS = 8 };

struct squares {
    long slot[SLOTS], read, written, stop_after;
};

static bool read_number(void *context, int slot)
{
    struct squares *s = context;
    s->slot[slot] = s->read;
    return s->read++ < ITEMS;
}

/* Sleeps for a varying time, so that the items finish out of order. */
static void square_slowly(void *context, int slot, int worker)
{
    struct squares *s = context;
    usleep(hash_mix(worker, s->slot[slot]) % 300);
    s->slot[slot] *= s->slot[slot];
}

static bool check_square(void *context, int slot)
{
    struct squares *s = context;
    CHECK(s->slot[slot] == s->written * s->written);
    return ++s->written != s->stop_after;
}

static void results_keep_input_order_and_can_stop(void)
{
    for (int jobs = 1; jobs <= SLOTS; jobs *= 2)
        for (int stop_after = 0; stop_after <= 50; stop_after += 50) {
            struct squares s = {.stop_after = stop_after};
            parallel_map_run(
                &(struct parallel_map){jobs, SLOTS, &s, read_number, square_slowly, check_square});
            CHECK(s.written == (stop_after ? stop_after : ITEMS) && s.read <= s.written + SLOTS);
        }
}

static void random_numbers_match_splitmix64(void)
{
    struct rng rng = {0};
    CHECK(rng_next(&rng) == 0xe220a8397b1dcdaf);
    CHECK(rng_next(&rng) == 0x6e789e6aa1b965f4);
}

int main(void)
{
    RUN(the_command_line_sets_values);
    RUN(values_are_checked);
    RUN(results_keep_input_order_and_can_stop);
    RUN(random_numbers_match_splitmix64);
    return tests_status();
}
