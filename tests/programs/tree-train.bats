#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load ../support/common

trees=$fixtures/treenn/trees.jsonl
small=(--width 10 --message-width 12 --heads 3 --hidden-width 9)

# train RUN OPTION...: leaves the records in RUN.jsonl.
train() {
    "$bin/tree-train" "${small[@]}" --out "$1" "${@:2}" "${input:-$trees}" >"$1.jsonl"
}

same_model() {
    cmp "$1/model.safetensors" "$2/model.safetensors"
}

# as_pytorch NAME TOLERANCE OPTION...: checks one step's losses and gradient against reference/treenn_values.py.
as_pytorch() {
    rm -rf run
    train run --max-steps 1 "${@:3}"
    python3 "$root/tests/support/tensor_files.py" gradient run "$fixtures/treenn/$1.safetensors" gradient. "$2"
    holds <(cat run.jsonl "$fixtures/treenn/$1.json") "all(map(.loss), map(.initial_validation_loss); .[0] / .[1] - 1 | fabs < $2)"
}

all_as_pytorch() {
    as_pytorch sequential "$@"
    as_pytorch two-rounds "$@" --rounds 2 --features static --whole-trees --unweighted
    as_pytorch synchronous "$@" --rounds 2 --sweep synchronous --targets recomputed
}

@test "losses and gradients match PyTorch in one pass or many, and approximately in BF16" {
    all_as_pytorch 2e-5 --precision fp32
    CHESSPIPE_KERNELS=portable all_as_pytorch 2e-5 --precision fp32 --pass-states 1
    all_as_pytorch 0.03 --precision bf16
}

@test "losses and gradients match PyTorch on the emulated GPU" {
    unset CUDA_VISIBLE_DEVICES
    bin=$checkout/build/emulated all_as_pytorch 2e-5 --precision fp32 --device cuda
    bin=$checkout/build/emulated as_pytorch sequential 0.03 --precision bf16 --device cuda
}

@test "the default sizes give Chess Meta-control's parameter count, and the weights are the same for any --jobs" {
    small=()
    for _ in {1..12}; do cat "$trees"; done >many
    for jobs in 1 3; do
        input=many train "run$jobs" --features static --whole-trees --max-steps 2 --jobs "$jobs" --manifest m.json
    done
    same_model run1/final run3/final
    holds m.json '.[0].network.encoder_parameters == 214784'
}

@test "training lowers the loss and keeps the model that validated best, and report reads the steps" {
    options=(--learning-rate 0.05 --eval-every 1 --whole-trees)
    train run "${options[@]}" --max-steps 40
    holds run.jsonl '.[-1].loss < .[0].loss / 3'
    best=$(jq -s 'min_by(.validation_loss).step' run.jsonl)
    ((best < 40))
    train shorter "${options[@]}" --max-steps "$best"
    same_model run/best shorter/final
    holds <("$bin/report" run.jsonl) ".[0].best_validation_step == $best"
}

@test "after kill -9, a rerun ends with the same models and records" {
    # The learning rate rises until training diverges, so on any CPU the best model is from before the kill.
    options=(--learning-rate 4 --warmup-ratio 0.99 --eval-every 1 --batch-size 2 --max-steps 400 --save-every 100 --jobs 1)
    train whole "${options[@]}"
    holds whole.jsonl 'min_by(.validation_loss).step < 100'
    # The run cannot finish, because its records fill a pipe from which only 101 are read.
    mkfifo pipe
    "$bin/tree-train" "${small[@]}" --out run "${options[@]}" "$trees" >pipe &
    exec {records}<pipe
    head -n 101 <&"$records" >/dev/null
    kill -9 $!
    wait $! || exec {records}<&-
    [[ ! -e run/final ]]
    fails_with 0 "resuming from" train run "${options[@]}"
    same_model run/final whole/final
    same_model run/best whole/best
    same <(jq -c '[.step, .loss]' run.jsonl) <(jq -c '[.step, .loss]' whole.jsonl)
    fails_with 1 "cannot resume" train run "${options[@]}" --sweep synchronous
}

@test "test records are not read, and with no validation the last model is the best" {
    jq -c 'select(.split == "train")' "$trees" >only
    cat only <(echo '{"split":"test","tree":"none"}') >mixed
    input=only train run --max-steps 2
    input=mixed train other --max-steps 2
    same_model run/best other/final
}

@test "weight decay applies to every weight and to no bias" {
    train plain --max-steps 1
    train decayed --max-steps 1 --weight-decay 1
    PYTHONPATH=$root/tests/support python3 - <<'PYTHON'
from tensor_files import load
plain, decayed = load("plain/final/model.safetensors"), load("decayed/final/model.safetensors")
assert all((plain[name] == decayed[name]) == name.endswith(".bias") for name in plain)
PYTHON
}

@test "bad input, incompatible sizes and too little memory are refused" {
    jq -c 'if input_line_number == 2 then del(.tree) else . end' "$trees" >bad
    input=bad fails_with 1 "bad:2: no tree" train run
    input=/dev/null fails_with 1 "nothing to train on" train run
    fails_with 2 "the number of heads, 5, must divide the message width, 12" train run --heads 5
    fails_with 2 "must be even" train run --width 9
    fails_with 2 "has none" train run --optimizer muon
    fails_with 1 "a pass of the tree network needs" train run --whole-trees --width 256 --memory-limit 4M
    [[ $stderr == *--pass-states* ]]
}
