#!/usr/bin/env bats
# make ascend, make builtin and make imitate: their own profiles, with less of everything.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031
load ../support/common
load ../support/model

mates=$fixtures/puzzles/mates.jsonl
ascend() { "$root/pipelines/ascend.sh"; }
train_builtin() { "$root/pipelines/builtin.sh"; }

# smaller RECIPE LINE...: a later key overrides an earlier one.
smaller() {
    sed '/^\[elo-play\]/,$d' "$root/configs/$1.ini" >small.ini
    printf '%s\n' '[score-sf]' 'nodes = 200' '[elo-play]' 'selection = legal-rerank' 'opponent = random' 'games = 2' \
        'max-plies = 12' "${@:2}" >>small.ini
    awk '/^\[Event / && ++games > 130 { exit } 1' "$root/data/demo.pgn" >"my games.pgn"
    export CONFIG=small.ini PGN="my games.pgn" RUN="my run"
}

# apart TRAINED HELD_OUT: they share no game and no board, and neither is empty.
apart() {
    holds "$1" 'def marks: [.[] | (.fen | split(" ")[:2] | join(" ")), (.game_id // empty)] | unique;
        (map(select(.split != "validation")) | marks) as $trained | ($held | marks) as $others |
        ($trained | length) > 9 and ($others | length) > 9 and ($trained - $others) == $trained' --slurpfile held "$2"
}

@test "make ascend says what to expect, trains on nothing held out, picks, tests and rates; a rerun repeats nothing" {
    smaller ascend
    export MODEL=$BATS_FILE_TMPDIR/llama BUDGET=.5s
    "$bin/pgn-sample" --count 20 --max-per-game 60 "$PGN" | jq -c 'del(.game_id) | .solution = .played' >puzzles.jsonl
    export TEST=puzzles.jsonl
    ascend >out 2>log
    grep 'positions for test, not 1,000' log
    head -n 1 out | grep -E '^Expect about .* to label [0-9]+ positions, .* steps of 16, .* MB of memory and .* of disk\.$'
    holds "$RUN/steps.jsonl" "length == $(jq .steps "$RUN/plan.jsonl")"
    cat "$fixtures/report/plan-v1.json" "$RUN/plan.jsonl" >both
    holds both 'map(map_values(type)) | .[1] + .[0] == .[1]'
    holds "$RUN/held_out.jsonl" 'any(.solution) and any(.split == "test")'
    apart "$RUN/tokens.jsonl" "$RUN/held_out.jsonl"
    holds "$RUN/best/chesspipe.json" '.[0].template | . == "{piece_tokens}"'
    holds "$RUN/labelled.jsonl" 'all(.player == "builtin" and .scores and .teacher_moves == null) and
        (map(select(.split != "validation") | .white_rating == null and .split == null) | any and (all | not))'
    holds "$RUN/scored.jsonl" 'all(.split == "test") and (map(.selection) | unique) == [null, "greedy", "legal-rerank"]'
    holds "$RUN/games.jsonl" 'length == 2'

    ascend >again 2>log
    cmp out again
    same <(grep '^== ' log) <(grep 'done before' log)
    BUDGET=1s fails_with 1 'was trained with another' ascend
}

@test "make ascend takes Stockfish's labels and a text prompt from a profile that asks for them" {
    smaller ascend '[sf-label]' 'nodes = 200' '[tokenize-pack]' 'target = teacher_moves' 'max-tokens = 999'
    echo '{as_white}{pieces} after {last_move}:' >prompt.txt
    MODEL=$BATS_FILE_TMPDIR/llama BUDGET=.2s PROMPT=prompt.txt ascend >out
    holds "$RUN/tokens.jsonl" 'all(.teacher_moves and .scores == null and (.answers[0].ids | length) > 1)'
}

@test "make ascend names what is wrong before it trains" {
    smaller ascend
    export MODEL=$BATS_FILE_TMPDIR/llama
    for budget in 8 eight -1h 1h30m 0h; do BUDGET=$budget fails_with 1 "BUDGET: '$budget' is not a time" ascend; done
    PGN=none.pgn fails_with 1 'none.pgn is not a file' ascend
    echo '1. e4 *' >short.pgn
    PGN=short.pgn fails_with 1 'PGN: no positions' ascend
    echo '{position}' >prompt.txt
    PROMPT=prompt.txt fails_with 1 'prompt.txt:1: unknown placeholder' ascend
    [[ ! -e $RUN/checkpoints ]]
}

@test "a plan fills the budget with steps, and repeats positions when labels are too slow" {
    plan() {
        jq -nc '(9, 2, 2, 3) | {positions: 8, seconds: ., memory_bytes: (. * 1e8)}' |
            jq -sc --argjson budget 3600 --argjson probe 64 --argjson labelling "$1" --argjson reranking 1 \
                --argjson bytes 64000 --argjson saved 4e7 -f "$root/pipelines/lib/ascend.jq"
    }
    { plan 1 && plan 32; } >out
    holds out 'map([.steps, .positions, .labelling_seconds, .memory_bytes]) == [[1800, 14400, 225, 9e8], [1800, 3600, 1800, 9e8]]'
}

@test "make builtin trains on puzzles, games and their mirror images, less every test" {
    smaller builtin '[model-init]' 'width = 16' 'heads = 1' 'layers = 1' '[model-train]' 'max-steps = 2' 'batch-size = 4' \
        '[puzzle-read]' 'validation-per-theme = 1' 'test-per-theme = 1' 'test-theme = fork' \
        '[pgn-sample]' 'count = 300' '[sf-label]' 'depth = 1'
    sed -i '/^test-set/d' small.ini
    fails_with 1 'give PUZZLES=' train_builtin
    head -n 12 "$mates" >test.jsonl
    export TEST=test.jsonl PUZZLES="$fixtures/puzzle-data/puzzles.csv $mates" EVALS=evals.jsonl
    echo '{"fen":"7k/8/8/8/8/8/P7/K7 w - -","evals":[{"depth":40,"pvs":[{"cp":900,"line":"a2a4"}]}]}' >"$EVALS"
    train_builtin >out
    apart "$RUN/positions.jsonl" "$RUN/tests.jsonl"
    "$bin/perturb" --mirror "$RUN/tests.jsonl" >mirrored.jsonl
    apart "$RUN/positions.jsonl" mirrored.jsonl
    holds "$RUN/positions.jsonl" 'map([has("solution"), .perturbations == ["mirror"]]) | unique | length == 4'
    holds "$RUN/examples.jsonl" 'any(.teacher_depth == 40) and any(.teacher_id and .puzzle_id and (.solution | not)) and
        (map(select(.themes // [] | index("mateIn2")) | .white_eval_cp | fabs) | unique) == [99998, 99999]'
    holds "$RUN/endings.jsonl" '(map(.fen) | index($start[0].fen)) and length > 20' --slurpfile start "$RUN/starts.jsonl"
    holds "$RUN/solved.jsonl" 'length == 12'
    holds "$RUN/themes.jsonl" 'length > 0 and all(.test_themes == ["fork"])'
    grep -q '^positions correct' out
}

@test "make builtin takes games with no endgame and bare puzzles, and a changed profile before it has trained" {
    smaller builtin '[model-init]' 'width = 16' 'heads = 3' '[model-train]' 'max-steps = 1' 'batch-size = 4' \
        '[puzzle-read]' 'validation-per-theme = 1' 'test-per-theme = 1' 'test-theme = fork' '[pgn-sample]' 'count = 2' \
        'max-per-game = 1' '[sf-label]' 'depth = 1'
    sed -i '/^test-set/d' small.ini
    head -n 2 "$mates" >test.jsonl
    tail -n 1 "$mates" | jq -c '{fen, solution, themes}' >bare.jsonl
    export TEST=test.jsonl PUZZLES="$fixtures/puzzle-data/puzzles.csv bare.jsonl"
    fails_with 2 'does not divide into 3 heads' train_builtin
    printf '%s\n' '[model-init]' 'heads = 1' '[sf-label]' 'depth = 2' >>small.ini
    train_builtin >out
    is_empty "$RUN/endings.jsonl"
    holds "$RUN/examples.jsonl" 'any(.fen == $bare[0].fen and (has("white_eval_cp") | not))' --slurpfile bare bare.jsonl
}

@test "make imitate trains on a person's earlier games, and compares on the later ones; a rerun repeats nothing" {
    # The newest game comes first, as in Lichess's exports.
    awk '/^\[Event / && ++games > 20 { exit } /^\[Date / { printf "[Date \"2020.01.%02d\"]\n", 31 - games; next }
        $1 == (games % 2 ? "[White" : "[Black") { print $1, "\"Some One\"]"; next } 1' "$root/data/demo.pgn" >games.pgn
    imitate() { "$root/pipelines/imitate.sh"; }
    export PGN=games.pgn RUN="my run" MODEL=$fixtures/model-v2/valued
    fails_with 1 'give PGN=' imitate
    PLAYER=nobody fails_with 1 "has 'nobody' as its White or Black" imitate
    export PLAYER='some one'
    imitate >out
    holds "$RUN/training.jsonl" '(map(.date) | unique) | length == 18 and .[-1] == "2020-01-28 00:00:00"'
    holds "$RUN/after.jsonl" '(map(.date[:10]) | unique) == ["2020-01-29", "2020-01-30"]'
    apart "$RUN/training.jsonl" "$RUN/after.jsonl"
    differ <(jq .player_id "$RUN/before.jsonl") <(jq .player_id "$RUN/after.jsonl")
    grep -i 'target' out
    imitate 2>log | cmp - out
    same <(grep '^== ' log) <(grep 'done before' log)
    MODEL=$fixtures/model-v1/board fails_with 1 'was trained with another' imitate
    awk '/^\[Event / && ++games > 9 { exit } 1' games.pgn >few.pgn
    PGN=few.pgn RUN=few fails_with 1 '9 games are too few' imitate
}
