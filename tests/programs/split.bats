#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common

start='rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -'

run_split() { "$bin/split" "$@"; }
positions() { "$bin/pgn-sample" --count 1200 "$root/data/demo.pgn"; }
# Each position's first four FEN fields, by python-chess, as White to move sees them; then its split.
as_white() {
    "$python_chess" -c 'import chess, json, sys
for record in map(json.loads, sys.stdin):
    board = chess.Board(record["fen"])
    print((board if board.turn else board.mirror()).epd(), record.get("split", ""), sep="\t")' | sort -u
}
by_id() { jq -c '[.position_id, .split]' | sort; }

@test "split keeps a game together, in about the fractions asked for" {
    positions >in
    run_split in >out
    holds out 'group_by(.split) | map(.[0].split) == ["train", "validation"] and (.[1] | length | . > 70 and . < 170)'
    run_split --validation-fraction 0.2 --test-fraction 0.3 in >out
    holds out 'group_by(.game_id) | all(map(.split) | unique | length == 1)'
    holds out 'group_by(.split) | map(length / 1200) | [.[0] - 0.3, .[1] - 0.5, .[2] - 0.2] | all(fabs < 0.07)'
    sed 's/,"split":"[a-z]*"//' out | cmp - in
}

@test "split depends on the seed, and not on the order or the other games" {
    positions >in
    run_split --test-fraction 0.2 in | by_id >whole
    tac in | run_split --test-fraction 0.2 | by_id | cmp - whole
    head -100 in | run_split --test-fraction 0.2 | by_id | is_subset - whole
    [[ $(run_split --test-fraction 0.2 --seed 1 in | by_id | comm -23 - whole | wc -l) -gt 300 ]]
    run_split --test-fraction 0.2 --validation-fraction 0.5 in | by_id | grep test | same - <(grep test whole)
}

@test "split groups by game, else by puzzle, else by position" {
    positions >in
    splits() { jq -c "$1" in | run_split --validation-fraction 0.5 | jq -r .split | sort -u | wc -l; }
    [[ $(splits '.game_id = 7 | .puzzle_id = .position_id') == 1 ]]
    [[ $(splits '.game_id = null | .puzzle_id = "p"') == 1 ]]
    [[ $(splits '{fen}') == 2 ]]
    jq -c '{fen}, {fen: (.fen | split(" ")[:4] | join(" "))}' in | run_split --validation-fraction 0.5 >out
    holds out 'length == 2400'
}

@test "split leaves a shared position in the first of train, test and validation" {
    jq -nc --arg start "$start" 'range(60) | {game_id: ., fen: "\($start) 0 \(. + 1)"}' >in
    run_split --validation-fraction 0.3 --test-fraction 0.3 --manifest manifest in >out 2>err
    holds out 'length > 10 and length < 40 and all(.split == "train")'
    kept=$(wc -l <out)
    grep -F "train $kept, validation 0, test 0; dropped $((60 - kept))" err
    holds manifest ".[0].splits == {train: $kept, validation: 0, test: 0, dropped: $((60 - kept))}"
    run_split --validation-fraction 0.5 --test-fraction 0.5 in >out
    holds out 'length > 15 and length < 45 and all(.split == "test")'
    fails_with 1 "test would have 0 records" run_split --test-fraction 0.3 --minimum-test 1 in
}

@test "split keeps the openings of whole games in train, and no position in two splits" {
    needs_python_chess
    "$bin/pgn-sample" --all --max-games 60 "$root/data/demo.pgn" >in
    run_split --test-fraction 0.2 in >out
    holds out 'map(select(.ply == 0)) | length > 30 and all(.split == "train")'
    holds out 'map(.split) | unique | length == 3'
    as_white <out | cut -f1 | same - <(as_white <in | cut -f1)
}

@test "split treats flipped and mirrored forms as the same position" {
    jq -c 'input_line_number as $n | (.record.fen, .flip[0], .mirror[0], .both[0]) | strings | {fen: ., $n}' \
        "$fixtures/puzzle-data/expected.jsonl" >forms
    run_split --validation-fraction 0.3 --test-fraction 0.3 forms >out
    holds out "length == $(wc -l <forms) and length > 80 and (map(.split) | unique | length == 3)"
    holds out 'group_by(.n) | all(map(.split) | unique | length == 1)'
    jq -c '.game_id = input_line_number' forms | run_split --validation-fraction 0.3 --test-fraction 0.3 >out
    holds out 'group_by(.n) | length == 28 and all(map(.split) | unique | length == 1)'
}

@test "the same moves are one game, whatever the tags say" {
    sed 's/^\[Site .*/[Site "elsewhere"]/; s/^\[Round .*/[Round "0"]/; /^\[White /d' "$root/data/demo.pgn" >copy.pgn
    "$bin/pgn-sample" --all --max-games 40 "$root/data/demo.pgn" | jq -c 'select(.ply == 20)' >in
    "$bin/pgn-sample" --all --max-games 40 copy.pgn | jq -c 'select(.ply == 21)' >>in
    run_split --test-fraction 0.4 in >out
    holds out 'length == 78 and (map(.split) | unique | length == 3)'
    holds out 'map(select(.ply == 20).split) == map(select(.ply == 21).split)'
}

@test "a game of self-play has the split that its PGN gets" {
    cp "$fixtures/play/self-play-1.journal" journal
    printf '%s\n' '#!/bin/sh' 'while read -r command _; do case $command in' \
        'uci) echo "id name Fool"; echo "option name Threads type spin default 1 min 1 max 1"' \
        'echo "option name Hash type spin default 16 min 1 max 99"' \
        'echo "option name Skill Level type spin default 20 min 0 max 20"; echo uciok ;;' \
        'isready) echo readyok ;; esac; done' >engine
    chmod +x engine
    "$bin/self-play" --stockfish ./engine --jobs 1 --depth 5 --hash 1 --levels 8 --games 4 --journal journal \
        --pgn games.pgn | jq -c 'select(.ply == 30 or .ply == 31) | .copy = 1' >in
    "$bin/pgn-sample" --all games.pgn | jq -c 'select(.ply == 32)' >>in
    for seed in 1 2 3; do
        run_split --validation-fraction 0.3 --test-fraction 0.3 --seed $seed in >out
        holds out '[map(select(.copy)), map(select(.copy | not)) | group_by(.moves_id // .game_id) | map(.[0].split)] |
            .[0] == .[1] and (.[0] | length == 4)'
    done
}

@test "split keeps the input's validation and test sets, and fills a missing one from train" {
    positions | run_split --validation-fraction 0 --test-fraction 0.3 >two
    run_split --validation-fraction 0.2 two >three
    grep '"test"' three | same - <(grep '"test"' two)
    holds three 'group_by(.game_id) | all(map(.split) | unique | length == 1) and
        (map(.[0].split | select(. != "test")) | (indices("validation") | length) / length - 0.2 | fabs < 0.01)'
    holds three 'length == 1200'
    run_split --validation-fraction 0.4 --test-fraction 0.05 --seed 1 three 2>err | cmp - three
    grep -F "the input already has a validation split" err
    fails_with 1 "stdin:1: split is not train, validation or test" run_split <<<"{\"fen\":\"$start\",\"split\":\"dev\"}"
}

@test "split keeps the test set that puzzle-read made" {
    "$bin/puzzle-read" --validation-per-theme 1 --test-theme fork "$fixtures/puzzle-data/puzzles.csv" >in
    holds in 'map(.split) | unique | length == 3'
    run_split in | cmp - in
}

@test "new records follow their game's split, and are dropped if their position is held out" {
    stored=$fixtures/chess/positions-v1.jsonl
    positions | tail -n 12 | jq -c --slurpfile stored "$stored" '{fen, game_id: $stored[input_line_number - 1].game_id}' >same_games
    jq -c '{fen, game_id: "new"}' "$stored" >same_positions
    run_split --validation-fraction 0 "$stored" same_games same_positions >out
    head -n 12 out | cmp - "$stored"
    holds out '(.[:12] | map(.split)) as $labels | (.[12:24] | map(.split)) == $labels and
        (.[24:] | map(.fen)) == (.[:12] | map(select(.split == "train").fen))'
    jq -c '.split = "train"' same_games | run_split --validation-fraction 0 "$stored" - >out
    holds out '.[12:] | length > 0 and length < 12 and all(.split == "train")'
    holds out 'group_by(.game_id) | all(map(.split) | unique | length == 1)'
}

@test "split checks each minimum before it writes" {
    positions >in
    run_split --test-fraction 0.1 in >out
    for split in train validation test; do
        size=$(grep -c "\"$split\"" out)
        run_split --test-fraction 0.1 "--minimum-$split" "$size" in | cmp - out
        fails_with 1 "$split would have $size records, and --minimum-$split is $((size + 1))" \
            run_split --test-fraction 0.1 "--minimum-$split" $((size + 1)) in
        [[ -z $output ]]
    done
    fails_with 2 "add up to more than 1" run_split --test-fraction 0.95 in
}

@test "split takes Chessmaxx's records, and keeps their split" {
    run_split --validation-fraction 0 --test-fraction 1 "$fixtures/chess/chessmaxx.jsonl" >out
    jq -Sc . out | head -n 1 | same - <(jq -Sc . "$fixtures/chess/chessmaxx.jsonl" | head -n 1)
    holds out 'map(.split) == ["validation", "test"]'
}

@test "split names a bad record, or counts it" {
    printf '%s\n' "{\"fen\":\"$start\"}" '{"fen":"8/8/8/8/8/8/8/8 w - -"}' "{\"fen\":\"$start\",\"game_id\":[]}" >in
    fails_with 1 "split: in:2: bad fen: White has no king" run_split in
    [[ -z $output ]]
    fails_with 0 "in:3: game_id is not a number or a string" run_split --skip-bad in
    [[ ${#lines[@]} == 1 && $stderr == *"read 3 records, wrote 1, skipped 2" ]]
}

@test "split's records are spooled to disk, not held in memory" {
    unsanitized
    positions >few
    "$bin/pgn-sample" --all "$root/data/demo.pgn" >many
    run_split --manifest few.json few >/dev/null
    TMPDIR=$PWD run_split --manifest many.json many many >/dev/null
    cat few.json many.json >both
    holds both '.[1].read > 60000 and .[1].peak_memory_bytes - .[0].peak_memory_bytes < 2e6'
    TMPDIR=$PWD/absent fails_with 1 "absent" run_split few
}

@test "the manifest has the hash of the profile that was applied, though it cannot be read twice" {
    profile() { printf '\xef\xbb\xbf[split]\r\nseed = 3\r\n'; }
    "$bin/split" --config <(profile) --manifest m.json </dev/null
    holds m.json ".[0] | .options.seed == 3 and .config_sha256 == \"$(profile | sha256sum | cut -c-64)\""
}
