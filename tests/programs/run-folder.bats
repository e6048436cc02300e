#!/usr/bin/env bats
# A trainer replaces and removes only what it wrote in its --out folder.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model

trees=$fixtures/treenn/trees.jsonl
tree_train=("$bin/tree-train" --width 8 --heads 2 --hidden-width 8 --jobs 1)

# Three training trees and one for validation.
write_trees() {
    head -n 1 "$trees" | jq -c '.split = ("train", "train", "train", "validation")' >trees.jsonl
}

# refused_at_once TEXT TRAINER...: the trainer fails with TEXT before it reads its input, which is a bad record.
refused_at_once() {
    rm -rf before
    cp -a run before
    fails_with 1 "$1" "${@:2}" --out run <<<junk
    diff -r --no-dereference before run
}

each_trainer_refuses() {
    refused_at_once "$1" "$bin/lora-train" --model "$BATS_FILE_TMPDIR/llama"
    refused_at_once "$1" "$bin/model-train" --model builtin
    refused_at_once "$1" "${tree_train[@]}"
    rm -r run
}

@test "a user's file with a name that the run needs is refused before the input is read" {
    for name in final resume checkpoints/step-000050; do
        mkdir -p "run/$name"
        echo mine >"run/$name/notes"
        each_trainer_refuses "move run/$name away"
        mkdir -p run/checkpoints
        echo mine >"run/$name"
        each_trainer_refuses "move run/$name away"
    done
    mkdir run && ln -s nowhere run/final
    each_trainer_refuses "move run/final away"
    mkdir run && echo mine >run/checkpoints
    each_trainer_refuses "run/checkpoints is not a folder"
    mkdir run && echo '{"mine":1}' >run/journal.jsonl
    each_trainer_refuses "not a chesspipe journal"
    cp -r "$BATS_FILE_TMPDIR/llama/adapter" run
    each_trainer_refuses "holds a model or an adapter"
    cp -r "$fixtures/model-v1/board" run
    each_trainer_refuses "holds a model or an adapter"
    mkdir run
    fails_with 1 "the run's own journal" bash -c '"$@" >run/journal.jsonl' - "${tree_train[@]}" --out run "$trees"
}

@test "tree-train replaces neither the user's best/ nor another run's, and lora-train leaves one alone" {
    write_trees
    mkdir -p run/best
    echo mine >run/best/notes
    refused_at_once "move run/best away" "${tree_train[@]}"
    use llama
    train run
    grep -qx mine run/best/notes

    "${tree_train[@]}" --out first --max-steps 2 trees.jsonl
    rm -r first/{final,checkpoints}
    cp -r first/best best
    fails_with 1 "first/best: cannot resume" "${tree_train[@]}" --out first --max-steps 3 trees.jsonl
    diff -r best first/best
}

@test "--keep removes only this run's checkpoints, and none that the user has added to" {
    use llama
    train other --max-steps 1
    train run --max-steps 8 --save-every 1
    rm -r run/final run/checkpoints/step-00000[1278]
    mv other/checkpoints/step-000001 run/checkpoints
    mkdir run/checkpoints/step-000002
    echo mine | tee run/checkpoints/step-00000{2,4}/notes
    train run --max-steps 8 --save-every 1 --keep 1
    [[ $(echo run/checkpoints/*) == "$(echo run/checkpoints/step-00000{1,2,4,8})" ]]
    grep -qx mine run/checkpoints/step-000004/notes
}

@test "files that the user adds to best/ or resume/ outlive those folders" {
    write_trees
    command=("${tree_train[@]}" --out run --max-steps 300 --eval-every 1 --save-every 1000 trees.jsonl)
    signal_after SIGTERM 1 "${command[@]}"
    echo mine | tee run/{best,resume}/notes
    "${command[@]}" >steps.jsonl
    [[ $(cat run/{best,resume}.kept-1/notes) == $'mine\nmine' && -s run/best/model.safetensors && ! -e run/resume ]]
    [[ $(echo run/*.kept-*) == "run/best.kept-1 run/resume.kept-1" ]]
}

@test "after a bad record, the corrected command works in the same folder" {
    use llama
    write_trees
    # corrected INPUT TRAINER...
    corrected() {
        rm -rf run
        sed '3s/.*/{"fen":"x"}/' "$1" >bad.jsonl
        fails_with 1 "bad.jsonl:3: " "${@:2}" --out run --max-steps 2 bad.jsonl
        [[ -z $(ls -A run) ]]
        "${@:2}" --out run --max-steps 2 "$1" >steps.jsonl
        holds run/final/state.json '.[0].step == 2'
    }
    corrected tokens.jsonl "$bin/lora-train" --model "$model"
    corrected "$positions" "$bin/model-train" --model builtin
    corrected trees.jsonl "${tree_train[@]}"
}
