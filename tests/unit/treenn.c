/* Tests the tree network's encodings against the PyTorch values from reference/treenn_values.py, and tests
 * that sharing states between snapshots changes no result. */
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

static struct treenn *load(const char *name, bool has_gradients)
{
    char *folder = xformat(FIXTURES "-v1/%s", name);
    struct treenn *net = treenn_load(folder, be, has_gradients, &err);
    REQUIRE(net, err);
    free(folder);
    return net;
}

static struct mat host_mat(int rows, int cols)
{
    return mat_over(xcalloc((size_t)rows * cols, sizeof(float)), F32, rows, cols);
}

static struct mat copy_of(struct mat m)
{
    struct mat copy = host_mat(m.rows, m.cols);
    memcpy(copy.data, m.data, mat_bytes(m));
    return copy;
}

static struct mat encode(struct treenn *net, const struct tree_at_step *snapshots, int count)
{
    struct mat z;
    REQUIRE(treenn_encode(net, snapshots, count, &z, &err), err);
    return z;
}

/* Compares `got` with `copies` times `want`, by relative L2 error. A NaN fails. */
static bool is_near(struct mat got, struct mat want, double copies)
{
    if (!got.data)
        return false;
    double error2 = 0, norm2 = 0;
    for (long i = 0; i < (long)got.rows * got.cols; i++) {
        double wanted = copies * ((float *)want.data)[i];
        error2 += pow(((float *)got.data)[i] - wanted, 2), norm2 += wanted * wanted;
    }
    return sqrt(error2) <= 2e-5 * sqrt(norm2);
}

static struct mat load_reference(const struct tensors *values, const char *name, struct mat like)
{
    struct mat m = host_mat(like.rows, like.cols);
    REQUIRE(tensors_load(values, name, be, m, &err), err);
    return m;
}

/* Encodes the list of snapshots repeated `copies` times, which multiplies the expected gradient by
 * `copies`. */
static void check_against_pytorch(const char *model, int copies)
{
    static struct tensors values;
    struct treenn *net = load(model, true);
    char *path = xformat(FIXTURES "/%s.safetensors", model);
    values = (struct tensors){0};
    REQUIRE(tensors_add_file(&values, path, &err), err);

    struct tree_at_step *repeated = xcalloc(copies, sizeof tree_steps);
    for (long i = 0; i < copies; i++)
        memcpy(repeated + i * TREE_STEPS, tree_steps, sizeof tree_steps);
    struct mat z = encode(net, repeated, copies * TREE_STEPS), dz = host_mat(z.rows, z.cols);
    CHECK((net->pass.outputs.rows < z.rows) == (copies > 1));
    struct mat want = load_reference(&values, "z", mat_rows(z, 0, TREE_STEPS));
    for (int row = 0; row < z.rows; row += TREE_STEPS) {
        CHECK_THAT(is_near(mat_rows(z, row, TREE_STEPS), want, 1), "%s: z", model);
        REQUIRE(tensors_load(&values, "dz", be, mat_rows(dz, row, TREE_STEPS), &err), err);
    }

    treenn_encode_backward(net, dz);
    const struct parameters *set = treenn_parameters(net);
    for (const struct parameter *p = set->list; p < set->list + set->count; p++) {
        char *name = xformat("encoding.%s", p->name);
        struct mat got = parameter_view(set->gradient, p), gradient = load_reference(&values, name, got);
        CHECK_THAT(is_near(got, gradient, copies), "%s: %s", model, name);
        free(name), free(gradient.data);
    }
    free(path), free(repeated), free(dz.data), free(want.data);
    tensors_close(&values);
    treenn_close(net);
}

static void encodings_and_gradients_match_pytorch(void)
{
    for (int i = 0; i < LENGTH(models); i++)
        check_against_pytorch(models[i], 1);
}

static void encodings_and_gradients_match_pytorch_over_several_passes(void)
{
    check_against_pytorch("two-rounds", 12);
}

static void check_sharing(struct treenn *net)
{
    struct tree_at_step mixed[TREE_STEPS]; /* steps that also repeat, skip and go back */
    for (int i = 0; i < TREE_STEPS; i++)
        mixed[i] = tree_steps[i / STEPS * STEPS + i * i / 3 % STEPS];
    for (int order = 0; order < 2; order++) {
        const struct tree_at_step *all = order ? mixed : tree_steps;
        struct mat together = copy_of(encode(net, all, TREE_STEPS));
        for (int i = 0; i < TREE_STEPS; i++) {
            struct mat alone = encode(net, &all[i], 1);
            CHECK_THAT(!memcmp(alone.data, mat_at(together, i, 0), mat_bytes(alone)), "snapshot %d", i);
        }
        free(together.data);
    }
}

static void snapshots_encoded_together_or_alone_are_bit_identical(void)
{
    for (int kind = 0; kind < 4; kind++) {
        struct treenn_config config = {16, 32, 4, 12, .rounds = 1 + kind / 2, .sweep = kind % 2};
        struct treenn *net = treenn_create(config, be, false, &err);
        REQUIRE(net, err);
        treenn_initialise(net, kind);
        check_sharing(net);
        treenn_close(net);
    }
}

static void encoding_all_steps_needs_few_more_states_than_the_last_step(void)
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
    CHECK(strcmp(treenn_id(other).hex, treenn_id(net).hex) != 0); /* the two differ only in their config */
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
    RUN(encodings_and_gradients_match_pytorch);
    RUN(encodings_and_gradients_match_pytorch_over_several_passes);
    RUN(snapshots_encoded_together_or_alone_are_bit_identical);
    RUN(encoding_all_steps_needs_few_more_states_than_the_last_step);
    RUN(a_copy_has_the_same_id_and_another_model_does_not);
    backend_close(be);
    return tests_status();
}
