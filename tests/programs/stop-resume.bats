#!/usr/bin/env bats
# Tests that stop-train resumes from its checkpoint after a kill.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model

stored=$fixtures/stop-checkpoint-v1
episodes=$BATS_FILE_TMPDIR/episodes
encoder=$fixtures/treenn-v1/sequential

setup_file() {
    "$bin/pgn-sample" --count 16 --max-per-game 1 "$root/data/demo.pgn" | "$bin/split" --validation-fraction 0.3 |
        "$bin/tree-grow" --jobs 1 --expansions 6 --unvisited static |
        "$bin/stop-oracle" --step-cost 0.002 >"$BATS_FILE_TMPDIR/episodes"
}

learn=("$bin/stop-train" --jobs 1 --width 8 --batch-size 16)
without_times() { jq -c 'del(.seconds)' "$1"; }

# resumes OPTION...: checks that a run of 60 rounds, killed three times, ends like an uninterrupted run.
resumes() {
    "${learn[@]}" "$@" --out whole "$episodes" >whole.jsonl
    for round in 1 12 25; do
        signal_after SIGKILL $round "${learn[@]}" "$@" --out killed "$episodes"
        [[ ! -e killed ]]
    done
    printf '{"record":{"torn' >>.killed.checkpoint/journal.jsonl
    "${learn[@]}" "$@" --out killed/ "$episodes" >killed.jsonl 2>log
    grep -E "after round (2[5-9]|[345][0-9]) of 60" log
    diff -r whole killed
    holds killed.jsonl 'map(.round) == [range(1; 61)] and all(.loss | isnormal)'
    same <(without_times whole.jsonl) <(without_times killed.jsonl)
    [[ -z $(find . -name '.?*') ]]
}

@test "a killed run that fits the advantage ends with the same bytes" {
    resumes --features gap --epochs 60
}

@test "a killed PPO run ends with the same bytes" {
    resumes --method ppo --features statistics --rollouts 60 --environments 3 --rollout-steps 7
}

@test "a killed run of either method ends with the same bytes when the encoder is unfrozen" {
    resumes --encoder "$encoder" --unfrozen --epochs 60
    rm -r whole killed
    resumes --encoder "$encoder" --unfrozen --method ppo --rollouts 60 --environments 3 --rollout-steps 7
}

@test "other settings or input are refused by name, and the checkpoint stays" {
    run=("${learn[@]}" --features gap --epochs 60 --out rule)
    signal_after SIGKILL 2 "${run[@]}" "$episodes"
    cp -r .rule.checkpoint before
    fails_with 1 "made with learning_rate 0.001, not 0.01. To start again, remove .rule.checkpoint" \
        "${run[@]}" --learning-rate 0.01 "$episodes"
    fails_with 1 "made with input_sha256" "${run[@]}" <(sed 1d "$episodes")
    mkdir -p .rule.saving
    fails_with 1 "another run is writing it" flock .rule.saving "${run[@]}" "$episodes"
    diff -r before .rule.checkpoint
}

@test "a run that diverges removes its checkpoint, so a rerun with other settings can start" {
    run=("${learn[@]}" --features gap --epochs 60 --out rule "$episodes")
    signal_after SIGKILL 2 "${run[@]}"
    for file in .rule.checkpoint/*.safetensors; do tensors nudge "$file" controller.adam_m nan; done
    fails_with 1 "not finite" "${run[@]}"
    [[ -z $(find . -name '.?*') ]]
    "${run[@]}" --learning-rate 1e-4 >out
    holds out 'length == 60'
}

@test "a checkpoint of version 1 resumes, and a later or damaged one is refused" {
    run=("${learn[@]}" --method ppo --features gap --rollouts 3 --environments 2 --rollout-steps 5 --gamma 0.99
        --out rule "$stored/episodes.jsonl")
    damaged() {
        rm -rf .rule.checkpoint
        cp -r "$stored/checkpoint" .rule.checkpoint
        sed -i "$1" .rule.checkpoint/journal.jsonl
    }
    damaged 's/"stop_checkpoint_version":1/"stop_checkpoint_version":2/'
    fails_with 1 "journal.jsonl:1: stop_checkpoint_version 2 needs a newer chesspipe" "${run[@]}"
    damaged '3s/"environments":\[\[[0-9]*/"environments":[[99/'
    fails_with 1 "journal.jsonl:3: a field is missing or damaged" "${run[@]}"
    damaged ''
    "${run[@]}" >out 2>log
    grep "after round 2 of 3" log
    same <(head -n 2 out | jq -c .) <(tail -n 2 "$stored/checkpoint/journal.jsonl" | jq -c .record)
    # last.json is the last record of an uninterrupted run with the same settings.
    holds <(tail -n 1 out | cat - "$stored/last.json") 'all(map(.loss), map(.entropy); .[0] / .[1] - 1 | fabs < 1e-4)'
}
