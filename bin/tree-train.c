/* tree-train: pretrains the tree network (treenn/treenn.h) on search trees from tree-grow. */
#include "treenn/pretrain.h"

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct pretrain_settings s = {
        .config = {.width = 128, .heads = 4, .hidden_width = 128, .rounds = 1},
        .loop = {.epochs = 10,
                 .batch_size = 128,
                 .seed = DEFAULT_SEED,
                 .eval_limit = 1000,
                 .keeps_best = true,
                 .optimizer = {1e-3, .schedule = SCHEDULE_CONSTANT, .beta1 = 0.9, .beta2 = 0.999}},
        .device = -1,
        .precision = -1,
    };
    const struct option options[] = {
        OPT_LONG("width", &s.config.width, 2, MAX_TREENN_WIDTH, "length of a node's state vector"),
        OPT_LONG("message-width", &s.config.message_width, 1, MAX_TREENN_WIDTH,
                 "length of a message vector (default: --width)"),
        OPT_LONG("heads", &s.config.heads, 1, MAX_TREENN_WIDTH,
                 "heads of the attention over a node's children"),
        OPT_LONG("hidden-width", &s.config.hidden_width, 1, MAX_TREENN_WIDTH,
                 "hidden size of the embedding MLP and the WDL head"),
        OPT_LONG("rounds", &s.config.rounds, 1, MAX_ROUNDS,
                 "rounds of message passing, each up and then down the tree"),
        OPT_CHOICE("sweep", &s.config.sweep, SWEEP_WORDS, "update level by level, or all nodes at once"),
        OPT_CHOICE("features", &s.config.features, FEATURE_WORDS,
                   "static: value, WDL, variance; search adds Q, visits"),
        OPT_FLAG("whole-trees", &s.whole_trees,
                 "train on final trees, instead of trees cut back to a random step"),
        OPT_CHOICE("targets", &s.targets, WDL_TARGET_WORDS,
                   "WDL of the final tree, or of 64 new simulations"),
        OPT_FLAG("unweighted", &s.unweighted, "weight all moves equally, instead of by subtree size"),
        OPT_LOOP(&s.loop),
        OPT_LONG("pass-states", &s.pass_states, 1, 1 << 20,
                 "node states in one forward pass (default: 65536, or as before resuming)"),
        OPT_SIZE("memory-limit", &s.memory_limit, "memory limit for the network, such as 4G"),
        OPT_CHOICE("device", &s.device, DEVICE_WORDS, "where the network runs"),
        OPT_CHOICE("precision", &s.precision, PRECISION_WORDS,
                   "precision of training; encodings are always FP32 (default: the faster)"),
        OPT_JOBS(&s.jobs, "threads (default: one per processor)"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "tree-train",
        .operands = "[FILE...]",
        .summary =
            "Pretrain a tree network to predict each move's win, draw and loss probabilities (WDL).\n"
            "Writes a record for each step, with a KL loss. The model that validates best goes in DIR/best.",
        .example = "tree-train --width 32 --out encoder trees.jsonl > steps.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    if (!s.loop.out)
        usage_error("give --out, a folder for the trained model");
    s.loop.command = &command;
    loop_refuse_unused(&s.loop);
    if (s.loop.optimizer.method == OPTIMIZER_MUON)
        usage_error("--optimizer muon is for a transformer's blocks, and a tree network has none");
    if (!s.config.message_width)
        s.config.message_width = s.config.width;

    struct error err = {0};
    if (!treenn_config_check(&s.config, &err))
        usage_error("%s", err.message);
    if (!pretrain(&s, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
