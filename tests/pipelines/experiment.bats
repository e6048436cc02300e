#!/usr/bin/env bats
# pipelines/experiment.sh, which is `make demo`, on a tiny model.
# shellcheck disable=SC2154
load ../support/common
load ../support/model

experiment() {
    "$root/pipelines/experiment.sh" small.ini "my model" "$root/data/demo.pgn" "my run"
}

# prepare [PROFILE]: the demo's own profile, with less of everything.
prepare() {
    [[ -d "my model" ]] || cp -r "$BATS_FILE_TMPDIR/qwen3" "my model"
    sed -E '/^minimum/d; s/^count.*/count = 30/; s/^nodes.*/nodes = 300/; s/-fraction.*/-fraction = 0.2/' \
        "$root/configs/${1:-demo}.ini" >small.ini
}

@test "games in, a before and after table and a page out; a rerun repeats only what is missing" {
    prepare
    experiment >table
    grep -Eq '^ +before +after +after .*random$' table
    holds "my run/final/chesspipe.json" '.[0].template == "{piece_tokens}"'
    holds "my run/labelled.jsonl" 'all((.split == "test") == (.scores == null)) and any(.scores)'
    grep -q '^validation loss' table
    grep -q '<svg' "my run/report.html"
    holds "my run/scored.jsonl" 'all(.split == "test" and .judge_id) and
        (group_by(.player_id) | length == 5 and (map(map(.position_id)) | unique | length) == 1)'

    experiment >again 2>log
    cmp table again
    [ "$(grep -c 'done before' log)" = 6 ]
    mv "my run/final" first
    experiment >again 2>log
    cmp first/adapter_model.safetensors "my run/final/adapter_model.safetensors"
}

@test "the demo ends with a game, and compare pairs it with the FEN prompt's run" {
    prepare
    MODEL="my model" CONFIG=small.ini RUN=pieces "$root/pipelines/demo.sh" >out
    grep -Eq '^1\. .* [0-9]+\. ' out
    grep -q '^To play it yourself: .*--adapter pieces/final' out
    prepare demo-fen
    sed -i 's/^max-steps.*/max-steps = 2/' small.ini
    experiment >/dev/null
    for run in pieces "my run"; do
        jq -c 'select(.player == "after" and .selection == "greedy")' "$run/scored.jsonl" >"$run.jsonl"
    done
    "$bin/compare" --format json "my run.jsonl" pieces.jsonl >compared
    holds compared '.[0] | .positions > 0 and .a.prompt_id != .b.prompt_id'
}

@test "a trained run's folder is refused, untouched, to another profile or model" {
    prepare
    experiment >table
    cp -r "my run" before
    cp small.ini kept.ini
    sed -i 's/count = 30/count = 31/' small.ini
    fails_with 1 "use another folder" experiment
    mv kept.ini small.ini
    python3 "$root/tests/support/tiny_model.py" llama "my model"
    fails_with 1 "use another folder" experiment
    diff -r before "my run"
}

@test "a profile that holds nothing out is refused before any labelling" {
    prepare
    sed -i '/^test-fraction/d' small.ini
    fails_with 1 "needs a test-fraction" experiment
    [ ! -e "my run/labelled.jsonl" ]
}

@test "before and after have the training prompt, and that file is an input" {
    prepare
    echo 'Position {fen}, move:' >p.txt
    sed -i 's/^prompt.*/prompt = p.txt/' small.ini
    experiment >table
    holds "my run/moves.jsonl" 'map(select(.player != "random") | .prompt_id) | length > 4 and (unique | length) == 1'
    experiment 2>log >/dev/null
    [ "$(grep -c 'done before' log)" = 6 ]
    echo 'Board {fen}, move:' >p.txt
    fails_with 1 "use another folder" experiment
}

@test "a folder that version 0.1.0 trained, whose .inputs leaves the prompt out, resumes until the prompt changes" {
    prepare
    echo 'Position {fen}, move:' >p.txt
    sed -i 's/^prompt.*/prompt = p.txt/' small.ini
    experiment >table
    { cat small.ini && stat -Lc '%s %Y' "$root/data/demo.pgn" "my model"/{config.json,tokenizer.json,*.safetensors}; } |
        sha256sum >"my run/.inputs"
    experiment >/dev/null
    touch -d tomorrow p.txt
    fails_with 1 "use another folder" experiment
}
