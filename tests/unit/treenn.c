/* The tree network's encodings: against the values of reference/treenn_values.py, and against each other. */
#include "base/file.h"
#include "base/memory.h"
#include "check.h"
#include "compute/cpu.h"
#include "stream/filter.h"
#include "tree/tree_record.h"
#include "treenn/network.h"

#define FIXTURES "tests/fixtures/treenn"

enum { TREES = 6, STEPS = 10, TREE_STEPS = TREES * STEPS };

static const char *const models[] = {"sequential", "two-rounds", "synchronous"};
static struct tree trees[TREES];
static struct tree_at_step tree_steps[TREE_STEPS];
static struct backend *be;
static struct error err;

static void read_trees(void)
{
    struct command command = {.files = {(const char *[]){FIXTURES "/trees.jsonl"}, 1}};
    struct filter reader = filter_secondary(&command);
    for (int i = 0; i < TREES; i++) {
        struct record *record = filter_next(&reader);
        REQUIRE(tree_read(record, &trees[i]), record->bad);
        for (int step = 0; step < STEPS; step++)
            tree_steps[i * STEPS + step] = (struct tree_at_step){&trees[i], step};
    }
    filter_free(&reader);
}

static struct treenn *load(const char *name, bool learns)
{
    char *folder = xformat(FIXTURES "-v1/%s", name);
    struct treenn *net = treenn_load(folder, be, learns, &err);
    REQUIRE(net, err);
    free(folder);
    return net;
}

static struct mat on_host(int rows, int cols)
{
    return mat_over(xcalloc((size_t)rows * cols, sizeof(float)), F32, rows, cols);
}

static struct mat copy_of(struct mat m)
{
    struct mat copy = on_host(m.rows, m.cols);
    memcpy(copy.data, m.data, mat_bytes(m));
    return copy;
}

static struct mat encode(struct treenn *net, const struct tree_at_step *some, int count)
{
    struct mat z;
    REQUIRE(treenn_encode(net, some, count, &z, &err), err);
    return z;
}

/* In L2, relative to `times` what is wanted. A NaN is not near. */
static bool is_near(struct mat got, struct mat want, double times)
{
    if (!got.data)
        return false;
    double off = 0, size = 0;
    for (long i = 0; i < (long)got.rows * got.cols; i++) {
        double wanted = times * ((float *)want.data)[i];
        off += pow(((float *)got.data)[i] - wanted, 2), size += wanted * wanted;
    }
    return sqrt(off) <= 2e-5 * sqrt(size);
}

static struct mat stored(const struct tensors *values, const char *name, struct mat like)
{
    struct mat m = on_host(like.rows, like.cols);
    REQUIRE(tensors_load(values, name, be, m, &err), err);
    return m;
}

/* The glimpses come `times` over, and so then does the gradient. */
static void check_against_pytorch(const char *model, int times)
{
    static struct tensors values;
    struct treenn *net = load(model, true);
    char *path = xformat(FIXTURES "/%s.safetensors", model);
    values = (struct tensors){0};
    REQUIRE(tensors_add_file(&values, path, &err), err);

    struct tree_at_step *many = xcalloc(times, sizeof tree_steps);
    for (long i = 0; i < times; i++)
        memcpy(many + i * TREE_STEPS, tree_steps, sizeof tree_steps);
    struct mat z = encode(net, many, times * TREE_STEPS), dz = on_host(z.rows, z.cols);
    CHECK((net->pass.outputs.rows < z.rows) == (times > 1));
    struct mat want = stored(&values, "z", mat_rows(z, 0, TREE_STEPS));
    for (int row = 0; row < z.rows; row += TREE_STEPS) {
        CHECK_THAT(is_near(mat_rows(z, row, TREE_STEPS), want, 1), "%s: z", model);
        REQUIRE(tensors_load(&values, "dz", be, mat_rows(dz, row, TREE_STEPS), &err), err);
    }

    treenn_encode_backward(net, dz);
    const struct parameters *set = treenn_parameters(net);
    for (const struct parameter *p = set->list; p < set->list + set->count; p++) {
        char *name = xformat("encoding.%s", p->name);
        struct mat got = parameter_in(set->gradient, p), gradient = stored(&values, name, got);
        CHECK_THAT(is_near(got, gradient, times), "%s: %s", model, name);
        free(name), free(gradient.data);
    }
    free(path), free(many), free(dz.data), free(want.data);
    tensors_close(&values);
    treenn_close(net);
}

static void encodings_and_their_gradients_are_pytorchs(void)
{
    for (int i = 0; i < LENGTH(models); i++)
        check_against_pytorch(models[i], 1);
}

static void so_are_those_of_more_tree_steps_than_a_pass_holds(void)
{
    check_against_pytorch("two-rounds", 12);
}

static void check_sharing(struct treenn *net)
{
    struct tree_at_step mixed[TREE_STEPS]; /* runs of rising steps, with repeats, falls and gaps */
    for (int i = 0; i < TREE_STEPS; i++)
        mixed[i] = tree_steps[i / STEPS * STEPS + i * i / 3 % STEPS];
    for (int order = 0; order < 2; order++) {
        const struct tree_at_step *all = order ? mixed : tree_steps;
        struct mat together = copy_of(encode(net, all, TREE_STEPS));
        for (int i = 0; i < TREE_STEPS; i++) {
            struct mat alone = encode(net, &all[i], 1);
            CHECK_THAT(!memcmp(alone.data, mat_at(together, i, 0), mat_bytes(alone)), "glimpse %d", i);
        }
        free(together.data);
    }
}

static void shared_encodings_have_the_bits_of_single_ones(void)
{
    for (int kind = 0; kind < 4; kind++) {
        struct treenn_config shape = {16, 32, 4, 12, .rounds = 1 + kind / 2, .sweep = kind % 2};
        struct treenn *net = treenn_create(shape, be, false, &err);
        REQUIRE(net, err);
        treenn_initialise(net, kind);
        check_sharing(net);
        treenn_close(net);
    }
}

static void every_step_of_a_tree_takes_few_more_states_than_its_last(void)
{
    struct treenn *net = load("sequential", false);
    const struct tree_at_step *steps = &tree_steps[3L * STEPS];
    encode(net, &steps[STEPS - 1], 1);
    int last = net->graph.states;
    CHECK(last < 2 * steps->tree->node_count);
    encode(net, steps, STEPS);
    CHECK(net->graph.states < last * 5 / 4);
    treenn_close(net);
}

static void a_copy_has_the_same_id_and_another_model_does_not(void)
{
    char folder[] = "/tmp/chesspipe-treenn-XXXXXX";
    struct treenn *net = load("sequential", false), *other = load("synchronous", false), *copy = NULL;
    REQUIRE(mkdtemp(folder) && treenn_save(net, folder, &err) &&
                (copy = treenn_load(folder, be, false, &err)),
            err);
    CHECK_TEXT(treenn_id(copy).hex, treenn_id(net).hex);
    CHECK(strcmp(treenn_id(other).hex, treenn_id(net).hex) != 0); /* their weights are the same */
    treenn_close(net), treenn_close(other), treenn_close(copy);

    const char *const damage[][2] = {
        {"{}", "config.json: treenn_version is missing"},
        {"{\"treenn_version\":2}", "needs a newer chesspipe"},
        {"{\"treenn_version\":1,\"width\":0}", "width takes a whole number"},
        {"{\"treenn_version\":1,\"width\":8,\"message_width\":12,\"heads\":3,\"hidden_width\":9,\"rounds\":1,"
         "\"sweep\":\"sequential\",\"features\":\"search\"}",
         "embed.out.weight"},
    };
    for (int i = 0; i < LENGTH(damage); i++) {
        struct error why = {0};
        REQUIRE(file_write_in(folder, "config.json",
                              &(struct str){(char *)damage[i][0], .length = strlen(damage[i][0])}, &err),
                err);
        CHECK_THAT(!treenn_load(folder, be, false, &why) && strstr(why.message, damage[i][1]), "%s",
                   why.message);
    }
    REQUIRE(folder_remove(folder, &err), err);
}

int main(void)
{
    REQUIRE((be = cpu_open(NULL, 2, &err)), err);
    read_trees();
    RUN(encodings_and_their_gradients_are_pytorchs);
    RUN(so_are_those_of_more_tree_steps_than_a_pass_holds);
    RUN(shared_encodings_have_the_bits_of_single_ones);
    RUN(every_step_of_a_tree_takes_few_more_states_than_its_last);
    RUN(a_copy_has_the_same_id_and_another_model_does_not);
    backend_close(be);
    return tests_status();
}
