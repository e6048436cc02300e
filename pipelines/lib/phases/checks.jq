# The figures and acceptance checks of each phase; run_checks in run.sh applies them.
#
# The filter phaseN returns {figures, checks}. Its input is an object with a member for each step of the phase.
# A member holds `records`, `report` (report's groups for those records), and each of the step's manifests under
# its file's name. Missing data is null, which fails any check that reads it. No check asks for good chess.

def SUMMARY_VERSION: 1;
def LOSS_TOLERANCE: 0.05; # relative gap allowed between the dense and chunked validation losses, for rounding

# Reads the phase's files into the object described above.
def steps:
    [inputs | {file: (input_filename | ltrimstr($here + "/")), value: .}] | group_by(.file) |
    reduce .[] as $lines ({}; ($lines[0].file | sub("[.]jsonl?$"; "") | split("/")) as $path | ($lines | map(.value)) as $values |
        if $path[0] == ".reports" then .[$path[1]].report = $values
        elif $path[1] then setpath($path; $values[0])
        else .[$path[0]].records = $values end);

# Builds summary.json from a phase's filter.
def summary(phase):
    steps | phase as {$figures, $checks} |
    {summary_version: SUMMARY_VERSION, phase: ($phase | ltrimstr("phase") | tonumber), size: $size, model: $model, pgn: $pgn,
     positions_sha256: .positions.split.output_sha256, device: first((.[][] | objects | .device | objects), null),
     accepted: ($checks | all(. == true)), checks: $checks, figures: $figures} | del(.device.peak_memory_bytes);

# Unlike jq's own ==, < and all, these three are false for missing data.
def same(f): [f] | .[0] != null and (unique | length) == 1;
def less(a; b): [a, b] | all(type == "number") and .[0] < .[1];
def every(f): length > 0 and all(f);
def versus: .versus | map_values(
    {legal_move_rate, top1_agreement_rate, overall_centipawn_regret, score, first_attempt_legal_rate, eventual_legal_rate} |
    with_entries(select(.value) | .value |= {difference, lower, upper, within_noise}));
def named(pattern): with_entries(select(.key | test(pattern)));

# ---- Moves ----

def move_figures:
    {player, selection, positions, parse_rate, legal_move_rate, top1_agreement_rate, topk_agreement_rate, scored_moves,
     median_centipawn_regret, clipped_centipawn_regret, overall_centipawn_regret, latency_mean_ms} as $figures |
    $figures + {intervals: (.intervals | with_entries(select(.key | in($figures))))};
def moves: .report[0] | move_figures;
def answered($asked): .records | length > 0 and map(.position_id) == ($asked.records | map(.position_id));
def scored: .records | all((.legal | not) or (.regret_cp | type == "number"));
def one_judge: same(.[].records[] | .judge_id, .teacher_id);

# ---- Training ----

def training:
    (.report[0] | {objective, packing, steps, seconds, positions_per_hour, tokens_per_second, peak_memory_bytes, loss,
                   initial_validation_loss, validation_loss}) +
    (.["lora-train"] | (.options | {learning_rate: .["learning-rate"]}) + (.training |
        {loss_path: .loss, micro_batch, train_records, validation_records, planned_bytes, dense_logit_bytes, chunked_logit_bytes}));
def finite: .records | every(.loss, .grad_norm, (.validation_loss | values) | type == "number" and fabs < 1e30);
def learned: .report[0] | less(.validation_loss; .initial_validation_loss);

# True if the hashes show that the run tokenized exactly $data's records, and trained on exactly those tokens.
def trained_on($data):
    same($data["sf-label"].output_sha256, .["tokenize-pack"].input_sha256) and
    same(.["tokenize-pack"].output_sha256, .["lora-train"].input_sha256);

# The names of the options, inputs, device properties and memory settings in which two training runs differ.
def differences($a; $b):
    def terms: .["lora-train"] |
        (.options | del(.out, .manifest, .device)) + {input_sha256, model_id: .model.id} +
        (.device | {processor, kernels, threads, precision}) + (.training | {micro_batch, recompute});
    ($a | terms) as $first | $b | terms | [to_entries[] | select(.value != $first[.key]) | .key];

def accuracy($name): .[$name + "-answers"].report[0].target_move_accuracy;
def memory_figures($name):
    (.[$name] | training) + (.[$name + "-answers"].report[0] | {target_move_accuracy, exact_response_accuracy});

# ---- Picking ----

def chosen_sha256: .pick["gen-move"].adapter.sha256;
def choice: .pick.pick | del(.curve, .verdict) + {curve: (.curve.points |
    map({step, training_positions, training_seconds, parse_rate, legal_move_rate, top1_agreement_rate, overall_centipawn_regret}))};
def choice_checks($run): .pick | {
    "the base was scored first, then every checkpoint":
        ([.records[].checkpoint_step] | first == 0 and unique == ([0, $run.checkpoints[].state.step] | sort)),
    "the choice was made on validation alone": (.records | every(.split == "validation"))};

# ---- Games ----

def game_figures:
    .report[0] | {player, selection, context, games, wins, draws, losses, score, intervals, rating, endings, forfeits, mean_plies,
                  game_completion_rate, first_attempt_legal_rate, eventual_legal_rate, correction_success_rate, attempts_per_move,
                  latency_mean_ms, assistance_prompt_tokens, assistance_seconds,
                  by_opponent: (.by_opponent | map({opponent, rating, wins, draws, losses}))};
def game_checks($adapter): {
    "every scheduled game ended":
        every(same(.report[0].games, (.["elo-play"] | .options.games * (.opponents | length)))),
    "all runs share one schedule": same(.[].report[0].schedule_id),
    "the adapter that played is the chosen one": (named("^best-") | every(same(.["elo-play"].adapter.sha256, $adapter))),
    "reranking never forfeits": (named("legal-rerank") | every(.report[0].forfeits == 0))};

# ---- The phases ----

def phase1: . as $s | {greedy, rerank, random, stockfish} | {
    figures: map_values(moves),
    checks: {
        "every player answered every position": every(answered($s.few)),
        "every legal move was scored, by the teacher": (every(scored) and one_judge),
        "all but the greedy model moved legally": (del(.greedy) | every(.records | every(.legal))),
        "Stockfish has less regret than the random mover":
            less(.stockfish.report[0].clipped_centipawn_regret; .random.report[0].clipped_centipawn_regret)}};

def phase2: . as $s | named("^(model-|random)") | {
    figures: {players: map(moves)},
    checks: {
        "every player answered every position": every(answered($s.data)),
        "every legal move was scored, by the teacher": (every(scored) and one_judge),
        "no position is of the test split": every(.records | all(.split != "test"))}};

def phase3: {
    figures: {unpacked: memory_figures("unpacked")},
    checks: {
        "losses stay finite": (.unpacked | finite),
        "every target is memorised": (accuracy("unpacked") == 1)}};

# A packing gets a speedup only if it memorises as well as the unpacked run. Runs on different devices are rejected.
def phase4: . as $s | {unpacked, naive, isolated} | {
    figures: with_entries(.key as $name | .value = ($s |
        (accuracy($name) >= accuracy("unpacked")) as $counts | memory_figures($name) +
        {speed_counts: $counts,
         speedup: (if $counts then .[$name].report[0].positions_per_hour / .unpacked.report[0].positions_per_hour else null end)})),
    checks: {
        "losses stay finite": every(finite),
        "the runs differ in packing alone": ([differences(.unpacked; .naive, .isolated)] | every(. == ["packing"])),
        "isolated packing memorises every target": ($s | accuracy("isolated") == 1)}};

def phase5: {
    figures: {hard: (.hard | training), pick: (.pick | choice)},
    checks: ({"losses stay finite": (.hard | finite), "validation loss fell": (.hard | learned)} + choice_checks(.hard))};

def phase6: . as $s | named("^(hard|dense|wide)$") as $runs | named("^(hard|policy)-") as $answers | (.wide // .dense) as $policy | {
    figures: (($runs | map_values(training)) + ($answers | map_values(moves)) +
              {policy_run: (if .wide then "wide" else "dense" end), versus: versus}),
    checks: {
        "losses stay finite": ($runs | every(finite)),
        "every run read the same data": ($runs | every(trained_on($s.data))),
        "every report has the same profile": ($answers | same(.[]["gen-move"].config_sha256) and one_judge),
        "the adapters scored are those trained": ($answers | to_entries | every(
            same(.value["gen-move"], (if .key | startswith("hard") then $s.hard else $policy end)["lora-train"] | .adapter.sha256))),
        "hard and policy trained as long": same(.hard, $policy | .report[0].steps),
        "hard and policy meet on the validation split":
            ($answers | every(answered($s.validation) and (.records | all(.split == "validation"))))}};

# These checks must pass before the test split is used. Dense and chunked runs on different devices are rejected.
def phase7_before_test: {dense, chunked, wide} as $runs | {
    figures: (($runs | map_values(training)) + {pick: (.pick | choice)}),
    checks: ({
        "losses stay finite": ($runs | every(finite)),
        "dense and chunked differ in the loss alone": (differences(.dense; .chunked) == ["loss"]),
        "peak memory falls": less(.chunked.report[0].peak_memory_bytes; .dense.report[0].peak_memory_bytes),
        "validation loss fell in every run": ($runs | every(learned)),
        "dense and chunked agree on validation":
            less(.chunked.report[0].validation_loss / .dense.report[0].validation_loss - 1 | fabs; LOSS_TOLERANCE)} +
        choice_checks(.wide))};

def phase7: . as $s | phase7_before_test |
    .figures += {test: ($s.test.report | map(move_figures)), looks: $looks} |
    .checks += ($s.test | {
        "the base and the chosen checkpoint alone met the test split":
            ((.records | every(.split == "test")) and same(.report[].positions_id) and
             ([named("gen-move$")[].adapter.sha256] | unique) == [null, ($s | chosen_sha256)])});

def phase8: . as $s | named("^(base|best)-") | {
    figures: (map_values(game_figures) + {step: $s.pick.pick.pick.step}),
    checks: game_checks($s | chosen_sha256)};

def phase9: versus as $versus | phase8 | .figures.versus = $versus;
