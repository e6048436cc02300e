#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common
load ../support/model

rooks='r3k2r/8/8/8/8/8/8/R3K2R'

evals() { "$bin/eval-read" "$@"; }

# entry FEN EVALS: a line of the dump. search(DEPTH; [[LINE, CP or {mate}], ...]) is one of its evaluations.
entry() {
    jq -nc --arg fen "$1" 'def search($depth; $lines): {pvs: [$lines[] | (.[1] | objects // {cp: .}) + {line: .[0]}],
        knodes: 1000, $depth}; {$fen, evals: ['"$2"']}'
}
labels() { evals "$@" | jq -r '[.teacher_depth, (.teacher_moves[] | .move, .score_cp)] | join(" ")'; }

@test "scores are converted to the mover's side, and castling from e1h1 to e1g1" {
    entry "$rooks w KQkq -" 'search(30; [["e1h1 e8a8", {mate: 3}], ["e1a1", 20], ["a1a8", {mate: -2}]])' >in
    entry "$rooks b KQkq -" 'search(30; [["e8a8", {mate: -3}], ["e8g8", 20], ["a8a1", {mate: 2}]])' >>in
    entry "3k4/8/8/8/8/8/1K6/4R3 w - -" 'search(30; [["e1h1", 5]])' >>in
    zstd <in | labels | same - <(printf '30 %s\n' 'e1g1 99997 e1c1 20 a1a8 -99998' 'e8c8 99997 e8g8 -20 a8a1 -99998' 'e1h1 5')
    evals --limit 1 in >out
    holds out "map(del(.teacher_moves, .teacher_id)) == [{fen: \"$rooks w KQkq - 0 1\", teacher_depth: 30}]"
}

@test "a mate has the score that sf-label gives it, and a new label drops the dump's depth" {
    entry "4r1k1/5ppp/8/8/8/8/5PPP/6K1 b - -" 'search(99; [["e8e1", {mate: -1}]])' | evals >out
    "$bin/sf-label" --multipv 1 --nodes 1000 out | cat out - >both
    holds both '.[0].teacher_moves == .[1].teacher_moves and map(.teacher_depth) == [99, null]'
}

@test "the label is the deepest search with enough moves, else the one with the most" {
    entry "$rooks w - -" 'search(40; [["a1a2", 9]]), search(30; [["a1a3", 8], ["a1a4", 7]]),
        search(20; [["a1a5", 1], ["a1a6", 6], ["a1a5", 0], ["a1a7", 1]]), search(50; [["a1a2", 1], ["a1b2", 0]])' >in
    [[ $(labels --multipv 1 in) == "40 a1a2 9" && $(labels --multipv 2 in) == "30 a1a3 8 a1a4 7" ]]
    [[ $(labels in) == "20 a1a6 6 a1a5 1 a1a7 1" && $(labels --multipv 5 in) == "$(labels in)" ]]
    [[ $(labels --minimum-depth 30 in) == "30 a1a3 8 a1a4 7" ]]
    { evals in && evals --multipv 2 in && evals --minimum-depth 1 in; } >out
    holds out 'map(.teacher_id | select(test("^[0-9a-f]{12}$"))) | unique | length == 3'
}

@test "unusable positions are counted, and a line in another format is an error" {
    good='search(30; [["e1e2", 0]])'
    {
        entry "$rooks w - -" "$good"
        entry "rk5r/8/8/8/8/8/8/RK5R w KQkq -" "$good"
        entry "4k3/8/8/8/8/PPPPPPPP/P7/4K3 w - -" "$good"
        entry "4k3/8/8/8/8/8/8/4KN2 w - -" "$good"
        entry "$rooks w - -" 'search(30; [["e1h1", 0]]), search(30; [["e1e2", 1e12]]), search(30; [])'
        entry "$rooks w - -" 'search(29; [["e1e2", 0]])'
    } >six
    for _ in {1..100}; do echo "$(<six)"; done >in
    evals --minimum-depth 30 --jobs 3 --manifest manifest in >out
    holds manifest '.[0] | .left_out == {impossible: 200, finished: 100, unsound: 100, shallow: 100} and
        [.read, .written, .skipped] == [600, 100, 500]'
    fails_with 1 "stdin:1: not a line of Lichess's evaluations" evals <out
    fails_with 1 "stdin:1: evals: a line has no whole number" evals < <(entry "$rooks w - -" 'search(1; [["e1e2", 0.5]])')
    fails_with 1 "stdin:1: evals: each needs pvs and a depth" evals < <(entry "$rooks w - -" '{pvs: []}')
}

@test "a search is unsound if a line contradicts its score, or its depth is impossible" {
    # Checked with python-chess: 1. Ra7 Kg8 2. Rb8 is mate, and so is 1... Kg8 2. Ra7 Kh8 3. Rb8.
    board=7k/8/8/8/8/8/1R6/R3K3
    labelled() { entry "$1" "search(${4:-30}; [[\"$2\", $3]])" | evals | wc -l; }
    while read -r want side score depth line; do
        echo "$side $score $depth $line"
        [[ $(labelled "$board ${side:0:1} - -" "$line" "$score" "$depth") == "$want" ]]
    done <<'END'
1 white {mate:2} 245 a1a7 h8g8 b2b8
1 white {mate:2} 30 a1a7 h8g8
1 white 900 30 a1a7 h8g8 b2b8
1 black {mate:2} 30 h8g8 a1a7 g8h8 b2b8
1 black {mate:2} 30 h8g8 a1a7 g8h8
0 white {mate:2} 999 a1a7 h8g8 b2b8
0 white {mate:1} 30 a1a8
0 white {mate:1} 30 a1a7 h8g8 b2b8
0 white {mate:2} 30 a1a7 h8g8 b2b7
0 white {mate:-2} 30 a1a7 h8g8 b2b8
0 white -900 30 a1a7 h8g8 b2b8
0 white {mate:9} 30 a1a7 h8g7
0 white {mate:9} 30 b2g2 h8h7 a1a6 h7h8 a6a7
0 black {mate:2} 30 h8g8 a1a7 g8h8 b2b7
0 black {mate:-3} 30 h8g8 a1a7 g8h8 b2b8
END
    entry "$board w - -" 'search(50; [["a1a7", {mate: 2}], ["e1e2", {mate: 1}]]), search(20; [["b2b7", {mate: 2}]])' >in
    [[ $(labels in) == "20 b2b7 99998" ]]
}

@test "the corpus's false evaluations give no label" {
    needs_corpus
    evals "$corpus/cases/false-evals.jsonl" >out
    holds out 'length == 3 and all(.teacher_moves[0].move == .expected)'
}

@test "the labels go through split and tokenize-pack into training" {
    jq -c '.record | {fen: (.fen | split(" ")[:4] | join(" ")), evals: [{pvs: [{cp: 1, line: .solution}], depth: 20}]}' \
        "$fixtures/puzzle-data/expected.jsonl" | evals | "$bin/split" --validation-fraction 0.3 >data
    model=$BATS_FILE_TMPDIR/llama
    "$bin/tokenize-pack" --model "$model" --objective multipv --prompt "$expected/prompt.txt" data >tokens.jsonl
    train run --max-steps 1
    holds run.jsonl 'any(.loss > 0)'
}
