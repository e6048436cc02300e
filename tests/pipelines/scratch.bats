#!/usr/bin/env bats
# make scratch, and its profiles.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031
load ../support/common

mates=$fixtures/puzzles/mates.jsonl
scratch() { "$root/pipelines/scratch.sh"; }

# profile SECTION...: a tiny board model, on those sources.
profile() {
    printf '%s\r\n' "$@" '[split]' 'validation-fraction = 0' '[model-init]' 'family = board' 'width = 16' \
        'heads = 1' 'layers = 1' '[model-train]' 'max-steps = 2' 'batch-size = 4' >tiny.ini
}

@test "make scratch trains on both sources less the test's positions, and resumes" {
    profile '[puzzle-read]' '[self-play]' 'levels = 0' 'games = 1' 'depth = 1' 'hash = 1'
    head -n 3 "$mates" >test.jsonl
    jq -c '{fen: "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", solution: "e2e4"}' -n >>test.jsonl
    export CONFIG=tiny.ini TEST=test.jsonl PUZZLES=$mates
    scratch >table
    holds runs/tiny/positions.jsonl 'any(.played) and any(.solution) and all(.fen | IN($test[].fen) | not)' \
        --slurpfile test test.jsonl
    holds runs/tiny/solved.jsonl 'length == 4'
    grep -q '^positions correct' table
    fails_with 0 'solved: done before' scratch
    echo >>test.jsonl
    fails_with 1 'was trained with another' scratch
}

@test "make scratch trains on no held-out puzzle, and notices a change in which files are the test" {
    profile '[puzzle-read]'
    sed -n 1p "$mates" >a.jsonl
    sed -n 2p "$mates" >b.jsonl
    tail -n +3 "$mates" | jq -c '.split = ["train", "validation", "test"][.index]' >drawn.jsonl
    export CONFIG=tiny.ini
    TEST=a.jsonl PUZZLES='b.jsonl drawn.jsonl' scratch
    holds runs/tiny/positions.jsonl 'length > 9 and all(.index == 0)'
    TEST='a.jsonl b.jsonl' PUZZLES=drawn.jsonl fails_with 1 'was trained with another' scratch
}

@test "make scratch says what it lacks, and trains on nothing when a source fails" {
    profile '; [puzzle-read]'
    export CONFIG=tiny.ini
    fails_with 1 'names no data' scratch
    profile '[puzzle-read]' '[self-play]' 'levels = 0' 'games = 1' 'depth = 1'
    fails_with 1 'give TEST=' scratch
    TEST=$mates fails_with 1 'give PUZZLES=' scratch
    echo nonsense >bad.csv
    TEST=$mates PUZZLES=bad.csv fails_with 1 'bad.csv:1' scratch
    [[ ! -e runs/tiny/positions.jsonl ]]
}

@test "every program takes its section of each profile" {
    for profile in "$root"/configs/{board,{,small/}{woodpecker,beaver,chimera}}.ini; do
        for program in puzzle-read split; do
            fails_with 0 'wrote 0' "$bin/$program" --config "$profile" </dev/null
        done
        "$bin/self-play" --config "$profile" --levels 0 --games 1 --depth 1 >games
        "$bin/model-init" --config "$profile" --width 24 --heads 2 --layers 1 --out new
        "$bin/model-train" --config "$profile" --model new --out run --max-steps 1 --batch-size 1 games
        "$bin/puzzle-solve" --config "$profile" --model run/final --limit 1 "$mates" >out
        holds out 'length == 1'
        rm -r new run
    done
}
