#!/usr/bin/env bats
# lora-train's checkpoints, and resuming a run that was stopped.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model

long=(--max-steps 300 --batch-size 2 --learning-rate 3e-3 --jobs 1)

# stop_after SIGNAL STEP RUN OPTION...: trains, and sends the signal after that step.
stop_after() {
    signal_after "$1" "$2" "$bin/lora-train" --adapter "$model/adapter" --out "${@:3}" tokens.jsonl
}

@test "a run killed again and again ends with the same adapter and the same records" {
    use qwen3
    train whole "${long[@]}" --save-every 7
    for step in 2 20 21 90 203; do
        stop_after SIGKILL "$step" killed "${long[@]}" --save-every 7
    done
    printf '{"run_id":"torn' >>killed/journal.jsonl
    train killed "${long[@]}" --save-every 7 2>log
    grep -q "resuming from killed/checkpoints/step-0002" log
    same_run whole killed
    same <(cd whole && find . | sort) <(cd killed && find . | sort)
}

@test "SIGINT and SIGTERM save the step that they interrupt" {
    use llama hard
    train whole "${long[@]}" --save-every 1000
    stop_after SIGINT 10 stopped "${long[@]}" --save-every 1000
    holds stopped/resume/state.json '.[0].step >= 10'
    stop_after SIGTERM 100 stopped "${long[@]}" --save-every 1000
    holds stopped/resume/state.json '.[0].step >= 100'
    train stopped "${long[@]}" --save-every 1000
    same_run whole stopped
    [ ! -e stopped/resume ]
}

@test "a finished run trains no more, and repeats its records" {
    use llama
    train run --epochs 3
    cp run.jsonl first.jsonl
    rm -r run/checkpoints
    echo mine >run/final/README.md
    train run --epochs 3 2>log
    grep -q "nothing to train" log
    cmp first.jsonl run.jsonl
    grep -q mine run/final/README.md
}

@test "a resumed run keeps the settings that it chose, and says when the kernels differ" {
    use llama
    train run --epochs 4 --save-every 2 --micro-batch 3 --recompute --precision bf16
    mv run/final whole
    rm -r run/checkpoints/step-000004
    sed -i 's/"kernels":"[a-z0-9]*"/"kernels":"other"/' run/checkpoints/*/state.json
    fails_with 1 "the other --precision" train run --epochs 4 --precision fp32
    train run --epochs 4 2>log
    grep -q "computed with other kernels (other)" log
    holds run/final/state.json '.[0] | .micro_batch == 3 and .recompute and .precision == "bf16"'
    holds run.jsonl 'length == 4 and (map(.run_id) | unique | length) == 1'
    cmp {whole,run/final}/adapter_model.safetensors
}

@test "other input or settings are refused by name, and the run is untouched" {
    use llama
    train run --epochs 2
    cp -r run before
    fails_with 1 "made with learning_rate 0.0002, not 0.001" train run --epochs 2 --learning-rate 1e-3
    fails_with 1 "made with epochs 2, not 3" train run --epochs 3
    sed -i 3d tokens.jsonl
    fails_with 1 "made with input_sha256" train run --epochs 2
    diff -r before run
}

@test "two runs cannot share a folder" {
    use llama
    train run --epochs 2
    fails_with 1 "in use by another process" flock run/journal.jsonl \
        "$bin/lora-train" --adapter "$model/adapter" --out run --epochs 2 tokens.jsonl
}

@test "--resume-from continues another folder's checkpoint, and a rerun continues its own" {
    use llama
    train run --epochs 6 --save-every 2
    train branch --epochs 6 --resume-from run/checkpoints/step-000002
    holds branch.jsonl 'map(.step) == [3, 4, 5, 6]'
    cmp {run,branch}/final/adapter_model.safetensors
    train branch --epochs 6 --resume-from run/checkpoints/step-000002 2>log
    grep -q "nothing to train" log
    rm -r run/checkpoints/step-000002
    train branch --epochs 6 --resume-from run/checkpoints/step-000002
    fails_with 1 "step-000002/state.json" train new --epochs 6 --resume-from run/checkpoints/step-000002
    train other --epochs 2
    fails_with 1 "made with epochs 2, not 6" train other --epochs 6 --resume-from run/checkpoints/step-000004
}

@test "a damaged checkpoint is named, and the run resumes once it is removed" {
    use llama
    train run --epochs 6 --save-every 2
    mv run/final whole
    echo damaged >run/checkpoints/step-000006/state.json
    fails_with 1 "move run/checkpoints/step-000006 away" train run --epochs 6
    rm -r run/checkpoints/step-000006
    train run --epochs 6
    holds run.jsonl 'map(.step) == [1, 2, 3, 4, 5, 6]'
    cmp {whole,run/final}/adapter_model.safetensors
}

@test "a closed pipe ends the run quietly, with its step saved" {
    use llama
    python3 - "$bin/lora-train" --adapter "$model/adapter" --out run --epochs 5 tokens.jsonl <<'PYTHON'
import os, subprocess, sys
reader, writer = os.pipe()
os.close(reader)
subprocess.run(sys.argv[1:], stdout=writer, check=True)
PYTHON
    holds run/resume/state.json '.[0].step == 1'
}

@test "checkpoints are adapters, come every 25 steps or at most 40 times, and --keep removes old ones" {
    use llama hard
    train short --max-steps 60 --batch-size 1
    [ "$(echo short/checkpoints/*)" = "$(echo short/checkpoints/step-0000{25,50,60})" ]
    play --adapter short/checkpoints/step-000025 >/dev/null
    train long --max-steps 1100 --batch-size 1 --keep 2 --jobs 1
    [ "$(echo long/checkpoints/*)" = "$(echo long/checkpoints/step-00{1050,1100})" ]
    holds long.jsonl 'map(select(.validation_loss)) | length == 22'
    fails_with 1 "checkpoints need" train huge --max-steps 1e12 --save-every 1
}

@test "a loss that is not finite stops the run, and the last good checkpoint stays" {
    use llama
    for limit in 0 1000; do
        validation=(--eval-limit 0)
        ((!limit)) || validation=(--eval-every 1)
        fails_with 1 "is not finite; the last good checkpoint is of step 1" \
            train "run$limit" --epochs 9 --learning-rate 1e30 --save-every 1 "${validation[@]}"
        [ "$(echo "run$limit"/checkpoints/*)" = "run$limit/checkpoints/step-000001" ]
        [ ! -e "run$limit/final" ]
        play --adapter "run$limit/checkpoints/step-000001" --scores >/dev/null
    done
    fails_with 1 "step 3: the loss is not finite; nothing was saved" train unsaved --epochs 9 --learning-rate 1e30
    train unsaved --epochs 9 --learning-rate 1e-3
    holds unsaved.jsonl 'length == 9'
}

@test "a run folder of version 1 resumes, and its adapter plays" {
    use llama
    stored=$fixtures/run-v1
    cp -r "$stored/run" run
    "$bin/gen-move" --model "$model" --adapter run/checkpoints/step-000002 --scores --limit 1 "$positions" >out.jsonl 2>log
    holds out.jsonl '.[0].prompt | startswith("Best move in ")'
    run -1 grep warning log
    "$bin/lora-train" --model "$model" --adapter "$model/adapter" --out run --precision fp32 --epochs 5 \
        --learning-rate 1e-2 --weight-decay 0.1 --max-grad-norm 0.5 "$stored/tokens.jsonl" >steps.jsonl 2>log
    grep -q "after step 2 of 5" log
    same <(head -n 2 steps.jsonl) <(tail -n 2 "$stored/run/journal.jsonl")
    tensors change "$model/adapter" run/final "$expected/llama.safetensors" multipv.change. 1e-3
    sed -i 's/"checkpoint_version":1/"checkpoint_version":2/' run/checkpoints/*/state.json
    fails_with 1 "needs a newer chesspipe" train run
}

@test "a pipe from a teacher's scores resumes, although the teacher's timings differ each time" {
    label() { "$bin/gen-move" --model "$1" --scores "$positions" | jq -c ".latency_ms = $2"; }
    for time in 1 2.5; do
        label builtin "$time" |
            "$bin/tokenize-pack" --model "$BATS_FILE_TMPDIR/qwen3" --prompt '{piece_tokens}' --target scores |
            "$bin/lora-train" --model "$BATS_FILE_TMPDIR/qwen3" --max-steps 2 --out lora >"lora-$time.jsonl"
        label builtin "$time" | "$bin/model-train" --model builtin --target scores --max-steps 2 --out whole >"whole-$time.jsonl"
    done
    same lora-1.jsonl lora-2.5.jsonl
    same whole-1.jsonl whole-2.5.jsonl
    label "$fixtures/model-v1/board" 1 >other.jsonl
    fails_with 1 'cannot resume' "$bin/model-train" --model builtin --target scores --max-steps 2 --out whole other.jsonl
}
