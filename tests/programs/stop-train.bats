#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
# Tests stop-train, stop-eval, their report and pipelines/metacontrol.sh.
load ../support/common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    "$bin/pgn-sample" --count 150 --max-per-game 2 "$root/data/demo.pgn" |
        "$bin/split" --validation-fraction 0.2 --test-fraction 0.25 | "$bin/tree-grow" --expansions 12 --unvisited static >trees
    "$bin/stop-oracle" --step-cost 0.005 trees >episodes
    "$bin/stop-oracle" --cost budget trees >budgeted
    "$bin/tree-train" --width 8 --heads 2 --hidden-width 16 --max-steps 3 --batch-size 16 --out encoder trees >/dev/null
}

trees=$BATS_FILE_TMPDIR/trees episodes=$BATS_FILE_TMPDIR/episodes budgeted=$BATS_FILE_TMPDIR/budgeted
encoder=$BATS_FILE_TMPDIR/encoder/best

# learn OPTION...: runs stop-train with a small MLP, on the encoding unless --features is given.
learn() {
    local options=(--jobs 1)
    [[ $* == *--features* ]] || options+=(--encoder "$encoder")
    [[ $* == *@(probe|--layers 0)* ]] || options+=(--width 16)
    "$bin/stop-train" "${options[@]}" "$@"
}

@test "both controls reach 100%: learning from the oracle's action, and PPO's bandit" {
    for method in advantage probe; do
        learn --method $method --features oracle --batch-size 32 "$episodes" >out
        holds out '.[-1].validation | .accuracy == 1 and .majority_accuracy < 0.95 and .exact_stop == 1 and (.regret | fabs) < 1e-8'
    done
    "$bin/stop-train" --method ppo --bandit --rollouts 6 "$episodes" >out
    holds out 'all(.transitions == 4096) and .[0].mean_return < 0.5 and .[-1].mean_return > 0.98 and
        .[-1].validation.accuracy == 1 and all(.approximate_kl >= 0 and .clipped_fraction <= 1 and .explained_variance <= 1)'
}

@test "PPO that is shown the oracle's action learns the oracle's stops" {
    "$bin/stop-oracle" --step-cost 0.03 "$trees" | "$bin/stop-train" --method ppo --features oracle --rollouts 12 --gamma 1 --relative >out
    holds out '.[-1].validation.exact_stop == 1'
}

@test "by default PPO learns the oracle's return, which has no discount" {
    learn --method ppo --features gap --rollouts 1 --rollout-steps 16 --out default "$episodes" >/dev/null
    learn --method ppo --features gap --rollouts 1 --rollout-steps 16 --gamma 1 --out undiscounted "$episodes" >/dev/null
    diff -r default undiscounted
}

@test "a controller learns to stay within its budget, but not with --timeless" {
    jq -c '.halt_rewards |= [range(length) | . / 15]' "$trees" | "$bin/stop-oracle" --cost budget >rising
    learn --features gap --epochs 12 --batch-size 128 --out advantage rising >/dev/null
    learn --method ppo --features gap --rollouts 12 --out ppo rising >/dev/null
    learn --features gap --timeless --epochs 12 --batch-size 128 --out timeless rising >/dev/null
    "$bin/stop-eval" --rule advantage --rule ppo --rule timeless=timeless --split test rising | "$bin/report" >out
    holds out '.[0].rules | map({(.rule): .regret}) | add |
        .["advantage on gap"] < 0.02 and .["ppo on gap"] < 0.05 and .timeless > 0.1'
}

@test "the round kept is the one that validates best, and test episodes play no part" {
    learn --epochs 5 --batch-size 64 --out a "$episodes" >rounds
    grep -v '"split":"test"' "$episodes" | "$bin/stop-train" --encoder "$encoder" --width 16 --epochs 5 --batch-size 64 --jobs 2 --out b >/dev/null
    diff -r a b
    "$bin/stop-eval" --rule mine=a --split validation "$episodes" | "$bin/report" | cat - rounds >out
    holds out '(.[0].rules[] | select(.rule == "mine")) as $got | .[1:] | min_by(.validation.regret) as $best |
        .[-1].best_round == $best.round and
        ([$got.regret - $best.validation.regret, $got.mse - $best.validation.mse, $got.sign_accuracy - $best.validation.accuracy] | all(fabs < 1e-7))'
}

@test "an unfrozen encoder learns in the controller's own copy" {
    ppo=(--method ppo --rollouts 1 --rollout-steps 16)
    learn "${ppo[@]}" --out frozen "$episodes" >/dev/null
    learn "${ppo[@]}" --unfrozen --out unfrozen "$episodes" >/dev/null
    cmp "$encoder/model.safetensors" frozen/encoder/model.safetensors
    run -1 cmp -s "$encoder/model.safetensors" unfrozen/encoder/model.safetensors
    learn --layers 0 --sign-weight 0 --epochs 6 --batch-size 64 --learning-rate 0.003 --out a "$episodes" >a.rounds
    learn --layers 0 --sign-weight 0 --epochs 6 --batch-size 64 --learning-rate 0.003 --unfrozen --out b "$episodes" >b.rounds
    cat a.rounds b.rounds >out
    holds out '.[11].loss < .[5].loss'
}

@test "a probe beats the baseline of predicting zero, and reports accuracy by step" {
    learn --method probe --target advantage --layers 1 --width 16 --batch-size 32 --learning-rate 0.01 "$budgeted" >out
    holds out '.[-1].validation | .mse < .zero_mse / 2 and (.accuracy_by_step | length) == 16 and .first_step_accuracy == .accuracy_by_step[0]'
}

@test "the player stops where stop-eval says that its rule does" {
    jq -c '(.tree.win * 11) as $enough | .halt_rewards |= [range(length) | [., $enough] | min / 11]' "$trees" |
        "$bin/stop-oracle" --step-cost 0.03 | learn --batch-size 32 --out rule >/dev/null
    "$bin/stop-eval" --rule mine=rule "$episodes" |
        "$bin/gen-move" --player search:stockfish,expansions=12,unvisited=static,stop=rule >out 2>notes
    holds out 'all(.expansions == .stops[0].stop + 1) and (map(.expansions) | unique | length > 2)'
    run -1 grep -q "learned from" notes
    "$bin/stop-eval" --rule fixed:2.5 "$episodes" | "$bin/gen-move" --player search:stockfish,unvisited=static,stop=fixed:2.5 >halves
    holds halves 'all(.expansions == .stops[0].stop + 1)'
    head -n 1 out | "$bin/gen-move" --player search:stockfish,unvisited=zero,stop=rule 2>&1 >/dev/null | grep -q "other settings"
}

@test "baselines, regrets and paired intervals agree with brute force" {
    for file in "$episodes" "$budgeted"; do
        "$bin/stop-eval" --split test "$file" >stops
        "$bin/report" stops >summary
        holds summary 'length == 1 and (.[0].rules | map(.rule | split(":")[0]) | sort) == ["fixed", "fraction", "gap", "left", "never", "nodes", "now"]'
        python3 "$root/tests/reference/stopping.py" contest "$file" stops summary
    done
}

@test "a rule's name is escaped in the HTML report" {
    "$bin/stop-eval" --rule '<b>x=fixed:2' "$episodes" >stops
    "$bin/report" --format html stops >page
    grep -q '&#60;b&#62;x' page
    run -1 grep -q '<b>x' page
    [[ $(grep -c "Return against expansions" page) -ge 2 && $(grep -c "look too good" page) == 1 ]]
}

@test "trees and controllers of format version 1 still load" {
    "$bin/stop-eval" --rule "$fixtures/tree/controller-v1" "$fixtures/tree/episodes-v1.jsonl" | cat - "$fixtures/tree/episodes-v1.jsonl" >out
    holds out 'map(.stops[0]) | .[:2] as $got | .[2:] as $kept |
        all(range(2); $got[.].stop == $kept[.].stop and ($got[.].mae - $kept[.].mae | fabs) < 1e-5)'
}

@test "episodes with mixed settings, damaged trees and unusable controllers are refused" {
    cat "$episodes" "$budgeted" >mixed
    fails_with 1 "cost_model is not 'linear 0.005'" learn --out a mixed
    [[ ! -e a && ! -e .a.saving ]]
    fails_with 1 "trees:1: no cost_model" learn --out a "$trees"
    grep -v '"split":"validation"' "$episodes" >alone
    fails_with 1 "no validation episodes" learn --out a alone
    for damage in '.tree.descents[1] = 99999' '.tree.descents |= .[:-1]' '.tree.expansions[1].node = 0' '.tree_version = 2' \
        '.tree.expansions[0].wins |= .[1:]' '.tree.expansions[0].moves = ""' '.tree.terminal = [0]' '.max_expansions = 1'; do
        head -n 1 "$fixtures/tree/episodes-v1.jsonl" | jq -c "$damage" >damaged
        fails_with 1 "damaged:1: " "$bin/stop-eval" damaged
    done
    learn --features oracle --epochs 1 --out control "$episodes" >/dev/null
    fails_with 1 "is a control" "$bin/stop-eval" --rule control "$episodes"
    fails_with 1 "control exists already" learn --out control "$episodes"
    fails_with 1 "two rules are called" "$bin/stop-eval" --rule now --rule now "$episodes"
    fails_with 1 "looks like another rule" "$bin/stop-eval" --rule never=fixed:2 "$episodes"
    fails_with 2 "give --encoder" "$bin/stop-train" --out a "$episodes"
}

@test "the pipeline runs from games to matches, and a rerun skips finished stages" {
    printf '%s\n' '[pgn-sample]' count=45 '[split]' validation-fraction=0.25 test-fraction=0.25 '[tree-grow]' expansions=3 \
        '[tree-train]' width=8 max-steps=2 '[stop-train]' epochs=1 rollouts=1 width=8 rollout-steps=4 '[elo-play]' games=2 max-plies=12 >small.ini
    export PILOT_GAMES=2 PGN=$root/data/demo.pgn CONFIG=small.ini STUDIES=$root/configs/metacontrol/linear.ini RUN="a b"
    "$root/pipelines/metacontrol.sh" >first
    holds "$RUN/report.jsonl" 'map(.kind) == ["stops", "stops", "games", "games"] and (.[0].rules | length) == 14'
    "$root/pipelines/metacontrol.sh" 2>notes | cmp - first
    same <(grep '^== ' notes) <(grep ': done before' notes)
    sed -i s/max-plies=12/max-plies=14/ small.ini
    "$root/pipelines/metacontrol.sh" 2>notes >/dev/null
    [[ $(grep '^== ' notes | grep -vc ': done before') == 4 ]]
}
