#!/usr/bin/env bats
# A program replaces only files that it wrote, and checks its output paths before doing any work.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/engine

elo() { "$bin/elo-play" --player material --opponent random --games 2 --max-plies 12 "$@"; }
arena() { "$bin/arena-play" --player material --anchor random,rating=400,scale=test --max-games 2 --max-plies 12 "$@"; }
self() { "$bin/self-play" --levels 0 --games 1 --depth 1 --jobs 1 "$@"; }

# refuses FILE TEXT COMMAND...: the command must fail with TEXT, print no output and leave FILE unchanged.
refuses() {
    cp "$1" before
    fails_with 1 "${@:2}"
    cmp before "$1"
    [[ -z $output ]]
}

@test "--pgn never replaces a user's games, even if mixed with the program's games or only annotated" {
    for play in elo arena self; do
        cp "$root/data/demo.pgn" games.pgn
        refuses games.pgn "games.pgn:1: " $play --pgn games.pgn
        $play --pgn own.pgn >/dev/null
        cat own.pgn games.pgn >mixed.pgn
        refuses mixed.pgn "did not write this" $play --pgn mixed.pgn
        sed 's/^1\. /{ Mine. } &/' own.pgn >annotated.pgn
        refuses annotated.pgn "did not write this" $play --pgn annotated.pgn
        sed '1a [Annotator "Me"]' own.pgn >tagged.pgn
        refuses tagged.pgn "tagged.pgn:2: " $play --pgn tagged.pgn
        $play --pgn own.pgn >/dev/null
        rm own.pgn
    done
}

@test "a --pgn file is replaced only by a run that includes all its games" {
    elo --pgn games.pgn >/dev/null
    elo --pgn games.pgn --games 4 >/dev/null
    [[ $(grep -c GameId games.pgn) == 4 ]]
    for other in elo "elo --games 4 --seed 1" arena self; do
        # shellcheck disable=SC2086 # a command
        refuses games.pgn "has games of another run" $other --pgn games.pgn
    done
    for _ in 1 2; do elo --ladder auto --pgn ladder.pgn >/dev/null; done
}

@test "--manifest replaces only a manifest" {
    starts 2 >in
    cp "$root/data/demo.pgn" games.pgn
    refuses games.pgn "games.pgn is not a manifest" "$bin/split" --manifest games.pgn in
    "$bin/split" --manifest m in >/dev/null
    "$bin/split" --manifest m --limit 1 in >/dev/null
    holds m 'map(.read) == [1]'
    cat m m >both
    refuses both "not a manifest" "$bin/split" --manifest both in
}

@test "an output cannot be another file of the same command, whether or not it exists yet" {
    starts 2 >in
    : >empty.ini
    fails_with 1 "is the profile" "$bin/split" --config empty.ini --manifest empty.ini in
    fails_with 1 "also the file of --" "$bin/sf-label" --journal new --manifest ./new in
    fails_with 1 "also the file of --" "$bin/sf-label" --cache new --journal new in
    fails_with 1 "also the file of --" elo --pgn new --manifest new
    [[ ! -e new ]]
    fails_with 1 "out is stdout" bash -c '"$0" --manifest out in >out' "$bin/split"
    fails_with 1 "out is stdout" bash -c '"$0" --journal out in >out' "$bin/sf-label"
    fails_with 1 "both an input and stdout" bash -c '"$0" in >>in' "$bin/split"
    holds in 'length == 2'
}

@test "a pipeline never replaces a user's files in a folder that it has not used before" {
    mkdir run
    echo mine >run/games.jsonl
    RUN=run fails_with 1 "run/games.jsonl is not from a pipeline" "$root/pipelines/arena.sh"
    echo mine >run/report.html
    RUN=run PGN=$fixtures/move-times/clocks.pgn fails_with 1 "run/report.html is not from" "$root/pipelines/move-times.sh"
    mkdir run/new
    RUN=run TEST=$fixtures/puzzles/mates.jsonl PUZZLES=$fixtures/puzzle-data/puzzles.csv \
        fails_with 1 "run/new is not from" "$root/pipelines/scratch.sh"
    [[ $(cat run/games.jsonl run/report.html) == $'mine\nmine' && -d run/new ]]
}
