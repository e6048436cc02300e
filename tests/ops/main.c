/* One list of cases for every back end: each CPU path against plain loops, and CUDA against those and the
 * CPU. */
#include "base/options.h"
#include "compute/cpu.h"
#include "harness.h"

static const struct op_case {
    const char *name;
    void (*run)(void);
    int awkward, real;
} cases[] = {
#define ENTRY(name, awkward, real) {#name, name, awkward, real},
    EACH_CASE(ENTRY)};

static const struct op_case *current;
static struct backend *card;
static bool small;
static long most = 1000;

/* An awkward case is then run on `again`, which must give the same bits. */
static void run_cases(struct backend *be, struct backend *again, struct backend *peer)
{
    static struct results got, repeated, of_peer;
    int awkward = (int)MIN(current->awkward, most);
    rig.lacks_bf16 = be->lacks_bf16;
    for (int i = 0; i < awkward + (small ? 0 : current->real) && !checks_failed; i++) {
        rig.real = MAX(0, i + 1 - awkward);
        if ((rig.be = peer))
            rig_run(current->run, i, &of_peer, NULL);
        rig.be = be;
        rig_run(current->run, i, &got, peer ? &of_peer : NULL);
        if (!rig.real && !checks_failed) {
            rig.be = again;
            rig_run(current->run, i, &repeated, NULL);
            CHECK(got.count == repeated.count &&
                  (!got.count || !memcmp(got.values, repeated.values, got.count * sizeof *got.values)));
        }
        CHECK_THAT(!checks_failed, "that was case %d", i);
    }
}

static void run_everywhere(void)
{
    struct error err = {0};
    for (int path = 0; cpu_kernels(path) && !(card && path); path++) {
        struct backend *three = cpu_open(cpu_kernels(path), card ? 1 : 3, &err),
                       *one = cpu_open(cpu_kernels(path), 1, &err);
        REQUIRE(three && one, err);
        card ? run_cases(card, card, one) : run_cases(three, one, NULL);
        backend_close(three);
        backend_close(one);
    }
}

int main(int argc, char **argv)
{
    int device = DEVICE_CPU;
    const char *only = "";
    const struct option options[] = {
        OPT_CHOICE("device", &device, DEVICE_WORDS, "to test"),
        OPT_STRING("only", &only, "TEXT", "the tests whose names have this in them"),
        OPT_FLAG("small", &small, "leave out the real sizes"),
        OPT_LONG("cases", &most, 1, 1000, "at most N awkward cases of each"),
        OPT_END,
    };
    struct command command = {"op-cases", "", "Check every operation of a back end, and write TAP.",
                              "op-cases --device cuda", .options = options};
    command_parse(&command, argc, argv);
    struct error err = {0};
    if (device == DEVICE_CUDA && !(card = backend_open(device, GPU_FALLBACK_REFUSED, 0, &err)))
        die("%s", err.message);
    if (card)
        printf("# on %s (%s)\n", card->processor, card->kernels);
    for (int i = 0; !card && cpu_kernels(i); i++)
        printf("# this processor runs the %s kernels\n", cpu_kernels(i));

    for (current = cases; current < cases + LENGTH(cases); current++)
        if (strstr(current->name, only))
            run_test(run_everywhere, current->name);
    backend_close(card);
    return tests_status();
}
