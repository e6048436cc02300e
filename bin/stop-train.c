#include "stop/train_run.h"

static void refuse_unused(const struct command *command, const struct stop_trainer_settings *s)
{
    const struct controller_config *d = &s->design;
    if (d->method == STOP_PPO)
        command_refuse(command, "epochs", "with --method ppo, whose rounds are --rollouts");
    else
        command_refuse(command,
                       "rollouts|environments|rollout-steps|passes|gamma|gae-lambda|clip|entropy-weight|"
                       "value-weight|relative",
                       "without --method ppo");
    if (s->ppo.bandit)
        command_refuse(command, "gamma|gae-lambda|relative", "with --bandit, whose episodes have one step");
    if (d->method != STOP_ADVANTAGE)
        command_refuse(command, "sign-weight", "without --method advantage");
    if (d->method != STOP_PROBE)
        command_refuse(command, "target", "without --method probe");
    if (d->features != FEATURES_ENCODING)
        command_refuse(command, "encoder", "without --features encoding");
    if (d->features == FEATURES_ORACLE)
        command_refuse(command, "with-nodes|timeless", "with --features oracle");
    if (d->features == FEATURES_STATISTICS)
        command_refuse(command, "with-nodes", "with --features statistics, which has the node count");
    if (!d->layers)
        command_refuse(command, "width", "with no hidden --layers");
}

int main(int argc, char **argv)
{
    struct filter filter = {0};
    struct stop_trainer_settings s = {
        .design = {STOP_ADVANTAGE, .features = -1, .layers = -1, .width = -1},
        .epochs = 20,
        .batch_size = -1,
        .seed = DEFAULT_SEED,
        .learning_rate = 1e-3,
        .sign_weight = 1,
        .ppo = {.rollouts = 100,
                .environments = 16,
                .rollout_steps = 256,
                .passes = 4,
                .gamma = 1,
                .lambda = 0.95,
                .clip = 0.2,
                .entropy_weight = 0.01,
                .value_weight = 0.5},
    };
    struct controller_config *d = &s.design;
    const struct option options[] = {
        OPT_CHOICE("method", &d->method, STOP_METHOD_WORDS,
                   "fit the oracle's advantage, learn by trial, or only measure"),
        OPT_CHOICE("features", &d->features, STOP_FEATURE_WORDS,
                   "what it sees (default: encoding); oracle is a control"),
        OPT_STRING("encoder", &s.encoder, "DIR", "encoding: a model from tree-train"),
        OPT_FLAG("unfrozen", &d->unfrozen, "encoding: train a copy of the encoder too"),
        OPT_FLAG("with-nodes", &d->with_nodes, "show it the tree's node count too"),
        OPT_FLAG("timeless", &d->hide_steps_left, "hide from it the steps that are left"),
        OPT_STRING("out", &s.out, "DIR",
                   "a new folder, for the round that validates best; a killed run resumes"),
        OPT_LONG("layers", &d->layers, 0, MLP_MAX_LAYERS, "hidden ones (default: 3; ppo 2; probe 0)"),
        OPT_LONG("width", &d->width, 1, MLP_MAX_WIDTH, "of each (default: 256; ppo 64; probe 128)"),
        OPT_LONG("epochs", &s.epochs, 1, 1e6, "advantage and probe: rounds, each a pass over the episodes"),
        OPT_LONG("batch-size", &s.batch_size, 1, 1e6,
                 "steps of episodes in an update (default: 1024; ppo 128)"),
        OPT_DOUBLE("learning-rate", &s.learning_rate, 0, 10, "Adam's"),
        OPT_DOUBLE("sign-weight", &s.sign_weight, 0, 1e3, "advantage: of the loss on its sign"),
        OPT_CHOICE("target", &d->probe_target, PROBE_TARGET_WORDS,
                   "probe: which of the oracle's answers to predict"),
        OPT_LONG("rollouts", &s.ppo.rollouts, 1, 1e6, "ppo: rounds"),
        OPT_LONG("environments", &s.ppo.environments, 1, MLP_ROWS, "ppo: episodes under way at once"),
        OPT_LONG("rollout-steps", &s.ppo.rollout_steps, 1, 16384, "ppo: of each environment in a round"),
        OPT_LONG("passes", &s.ppo.passes, 1, 1000, "ppo: over a round's transitions"),
        OPT_DOUBLE("gamma", &s.ppo.gamma, 0, 1, "ppo: the discount; the oracle's return has none"),
        OPT_DOUBLE("gae-lambda", &s.ppo.lambda, 0, 1, "ppo: how far an advantage's estimate looks ahead"),
        OPT_DOUBLE("clip", &s.ppo.clip, 0, 1e3, "ppo: how far from 1 a ratio of chances may go"),
        OPT_DOUBLE("entropy-weight", &s.ppo.entropy_weight, 0, 1e3, "ppo: of the reward for indecision"),
        OPT_DOUBLE("value-weight", &s.ppo.value_weight, 0, 1e3, "ppo: of the loss on the value"),
        OPT_FLAG("relative", &s.ppo.relative,
                 "ppo: pay a halt less the episode's last halt reward, which takes out noise"),
        OPT_FLAG("bandit", &s.ppo.bandit,
                 "ppo: a control, which pays 1 for the action that it shows, else -1"),
        OPT_SEED(&s.seed),
        OPT_JOBS(&s.jobs, "threads (default: one a processor)"),
        OPT_FILTER(&filter),
        OPT_END,
    };
    struct command command = {
        .name = "stop-train",
        .operands = "[FILE...]",
        .summary = "Learn when to stop a search from stop-oracle's episodes, and write a record a round.",
        .example = "stop-train --method advantage --encoder encoder/best --out controller episodes.jsonl",
        .options = options,
    };
    filter_begin(&filter, &command, argc, argv);
    struct error err = {0};
    if (!stop_train_apply_defaults(&s, &err))
        usage_error("%s", err.message);
    refuse_unused(&command, &s);
    if (!stop_train_run(&s, &filter, &err))
        die("%s", err.message);
    return filter_end(&filter);
}
