#!/usr/bin/env bats
# A program's failure must reach the end of its pipe, even without pipefail. See lib/stream/failure.h.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/engine
load ../support/model

# pipe COMMANDS: runs them in a shell without pipefail, with the programs on PATH.
pipe() { PATH=$bin:$PATH bash -c "$1"; }

# Writes twelve positions to `good`, and the same to `bad` with an invalid FEN on line 7.
bad_positions() {
    starts 12 'played: "e2e4"' >good
    sed '7s/.*/{"fen":"x"}/' good >bad
}

@test "training on a failed pipe writes no final adapter, and a rerun on good input works" {
    bad_positions
    local model=$BATS_FILE_TMPDIR/llama
    local rest="tokenize-pack --model $model | lora-train --skip-bad --model $model --max-steps 2 --out run"
    fails_with 1 "stdin:7: tokenize-pack failed here" pipe "cat bad | $rest"
    [[ ! -e run/final ]]
    pipe "cat good | jq -c . | head -n 10 | $rest" >steps
    [[ -f run/final/adapter_model.safetensors ]]
}

@test "every reader refuses a failure record, even under --skip-bad" {
    echo '{"failure_version":1,"program":"sf-label","message":"in:2: no king"}' >failed
    starts 1 >good
    for program in split sf-label score-sf sf-voc "gen-move --player random" "puzzle-solve --player random" report rate \
        "perturb --flip" "leak-filter --against good" eval-read puzzle-read tree-grow stop-oracle stop-eval \
        "arena-site --nodes 0 --out site" "compare /dev/null" "model-train --model builtin --out run"; do
        fails_with 1 "failed:1: sf-label failed here" pipe "$program --skip-bad failed"
    done
    fails_with 1 "sf-label failed here" pipe "elo-play --player random --opponent random --openings failed"
}

@test "a failure passes through programs that drop its record, and so does a usage error" {
    bad_positions
    for _ in {1..10}; do
        fails_with 1 "an earlier program of the pipeline failed" \
            pipe 'gen-move --player random bad | jq -c "select(.legal)" | grep fen | report'
    done
    fails_with 1 "split failed here" pipe 'split --sead 1 good | gen-move --player random | cat >out; report out'
}

@test "a killed program fails its reader, even if a successful program then writes to the same pipe" {
    starts 8 >good
    mkfifo feed
    local killed='gen-move --player random --journal j <feed & exec 4>feed; cat good >&4
        until grep -qs batch j; do sleep 0.02; done; kill -9 $!; wait'
    fails_with 1 "failed or was killed" pipe "{ $killed; gen-move --player material good; } | report"
}

@test "a partial output file ends with a failure record, and a file with no new output is unchanged" {
    bad_positions
    run -1 pipe 'gen-move --player random bad >part'
    holds part 'length == 7 and .[6].program == "gen-move" and (.[6].message | test("^bad:7: "))'
    cp good kept
    run -2 pipe 'gen-move --plaier random good >>kept'
    cmp good kept
}

@test "successful pipes work with head, with two writers and through a named pipe" {
    pipe "pgn-sample --all '$root/data/demo.pgn' | head -n 5 | gen-move --player random" >out
    holds out 'length == 5'
    pipe '{ perturb --flip out & perturb --flip out; wait; perturb --flip out; } | gen-move --player random' >three
    holds three 'length == 15'
    mkfifo named
    pipe 'perturb --flip out >named & gen-move --player random named' >one
    holds one 'length == 5'
}

@test "a cut-off archive of records is refused" {
    "$bin/pgn-sample" --all "$root/data/demo.pgn" | zstd >whole.zst
    head -c 200000 whole.zst >cut.zst
    for program in split report "model-train --model builtin --max-steps 1 --out run"; do
        fails_with 1 "cut.zst: the archive is cut off" pipe "$program cut.zst >/dev/null"
    done
    [[ ! -e run/final ]]
}

@test "--skip-bad fails when every record is bad" {
    printf '%s\n' '{"fen":"x"}' 'nonsense' >bad
    for program in split sf-label "gen-move --player random" report rate eval-read "arena-site --nodes 0 --out site"; do
        fails_with 1 "every record that was read is bad" pipe "$program --skip-bad bad"
    done
    [[ ! -e site/index.html ]]
}

@test "a journal with a missing or extra setting is refused" {
    starts 1 >in
    "$bin/sf-label" --nodes 300 --journal j in >/dev/null
    jq -c 'if .settings then .settings = {} else . end' j >emptied
    fails_with 1 "cannot resume" "$bin/sf-label" --nodes 900 --journal emptied in
    jq -c 'if .settings then .settings.newer = true else . end' j >newer
    fails_with 1 "it was made with newer true, not null" "$bin/sf-label" --nodes 300 --journal newer in
}

@test "killing a pipeline's script also ends its stage, so a rerun is not locked out" {
    printf '[arena-play]\nplayer = stockfish:movetime=60000\nanchor = random,rating=400,scale=test\n' >slow.ini
    printf '[arena-play]\nplayer = material\nanchor = random,rating=400,scale=test\nmax-games = 2\n[arena-site]\nnodes = 0\n' >quick.ini
    for signal in TERM KILL; do
        CONFIG=slow.ini RUN=$signal "$root/pipelines/arena.sh" >/dev/null 2>&1 3>&- &
        eventually test -s $signal/journal.jsonl
        kill -s $signal $!
        wait $! || true
        CONFIG=quick.ini RUN=$signal "$root/pipelines/arena.sh" >/dev/null
        holds $signal/games.jsonl 'length == 2'
    done
}
