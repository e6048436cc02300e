#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and common.bash's
load ../support/common
load ../support/report

# players KIND: writes the records of the fixture's three players to the files 1, 2 and 3.
players() {
    for n in 1 2 3; do jq -c "select(.player_id | startswith(\"$n\"))" "$fixtures/report/$1.jsonl" >$n; done
}

# refused TEXT FILTER: applies the jq filter to the array of run 2's records, and expects compare to fail with TEXT.
refused() {
    jq -sc "$2 | .[]" 2 >changed
    fails_with 1 "$1" "$bin/compare" 1 changed
    [ -z "$output" ]
}

# series WINS GAMES: minimal game records against an anchor; the first WINS are won.
series() {
    jq -nc --argjson wins "$1" --argjson games "$2" 'range($games) | {game_id: "g\(.)", player: "me", white: "me",
        black: "anchor", black_rating: 1500, result: (if . < $wins then "1-0" else "0-1" end)}'
}

@test "every difference and interval equals statsmodels'" {
    for kind in moves games; do
        players $kind
        "$bin/compare" 1 2
        "$bin/compare" 2 3
    done >out
    agrees out "$fixtures/report/compare-expected.jsonl" 300
}

@test "a run compared with itself, in any order, has no differences and the same values as in report" {
    for kind in moves games; do
        players $kind
        tac 2 | "$bin/compare" 2 - >out
        "$bin/report" 2 | jq -c 'if .rating then .rating |= .elo else . end' >>out
        holds out '.[1] as $report | .[0] | del(.a, .b) | to_entries | map(select(.value | type == "object")) |
            length == 16 and all(.value.difference == 0 and .value.within_noise and .value.better == null and
                (.value.a - $report[.key] | fabs) < (if .key == "rating" then 0.006 else 1e-6 end))'
    done
}

@test "swapping the runs reverses the verdict, and --comparisons widens the intervals" {
    players moves
    { "$bin/compare" 1 3 && "$bin/compare" 3 1 && "$bin/compare" --comparisons 10 1 3; } >out
    holds out 'map(.overall_centipawn_regret) | .[0].better == "b" and .[1].better == "a" and .[0].upper < 0 and
        .[0].upper == -.[1].lower and .[2].upper > .[0].upper and .[2].lower < .[0].lower'
    holds out 'map(.confidence) == [0.95, 0.95, 0.995]'
}

@test "copies of a game's positions do not narrow the interval" {
    players moves
    for n in 1 2; do jq -c '. + (range(20) as $copy | {position_id: "\(.fen) \($copy)"})' $n >many$n; done
    { "$bin/compare" 1 2 && "$bin/compare" many1 many2; } >out
    holds out '.[1].positions == 20 * .[0].positions and
        (map(.overall_centipawn_regret.lower) | .[0] - .[1] | fabs) < 1e-5'
}

@test "a mirrored or colour-flipped position pairs by its id; another board under that id is refused" {
    answer() { jq -nc --arg fen "$1" --arg move "$2" '{position_id: 7, $fen, $move, target_move: $move}'; }
    answer '8/8/2k5/8/8/8/P7/1K6 w - - 0 1' a2a4 >plain
    answer '8/8/5k2/8/8/8/7P/6K1 w - - 0 1' h2h4 | "$bin/compare" plain - >out
    answer '1k6/p7/8/8/8/2K5/8/8 b - - 0 1' a7a5 | "$bin/compare" plain - >>out
    holds out 'map([.altered_positions, .target_move_accuracy.b]) == [[1, 1], [1, 1]]'
    answer '8/8/3k4/8/8/8/P7/1K6 w - - 0 1' a2a4 >other
    fails_with 1 "plain:1 and other:1: position '7' has a different board" "$bin/compare" plain other
}

@test "moves that are not comparable are refused, with the cause and an example" {
    players moves
    for n in 1 2; do jq -sc 'to_entries[] | .value + {position_id: "p\(.key + 1)"}' $n >new && mv new $n; done
    refused "different positions: 2 only in 1 and 1 only in changed, such as position 'p1' (1:1)" \
        '.[1:] | .[0].position_id = "q"'
    refused "changed:2: a duplicate: position 'p1' is on line 1 too" '[.[0]] + .'
    refused 'a different teacher or judge: teacher_id is "7eac4e700001", then "x"' 'map(.teacher_id = "x")'
    refused 'a different teacher or judge: judge_id is "7eac4e700001", then null' 'map(del(.judge_id))'
    refused "position 'p3' has different teacher_moves" '.[2].teacher_moves |= .[:1]'
    refused 'changed:4: several players or runs in one file: player_id is "222222222222", then "x"' \
        '.[3].player_id = "x"'
    refused 'changed has no records' '[]'
    refused 'changed:1: not a move or a game' '[{step: 1, loss: 2}]'
    refused 'changed:3: bad fen' '.[2].fen = "8/8"'
    fails_with 1 'games.jsonl:1: mixed kinds: moves, then games' "$bin/compare" 1 "$fixtures/report/games.jsonl"
    fails_with 2 'name two files' "$bin/compare" 1
    fails_with 2 'name two files' "$bin/compare" - -
}

@test "--skip-bad skips a bad record, but a second player is still an error" {
    players moves
    { echo '{"move": 1}' && cat 2; } | "$bin/compare" --skip-bad 1 - >out
    holds out '.[0].positions == 25'
    cat 2 3 >both
    fails_with 1 'several players' "$bin/compare" --skip-bad 1 both
}

@test "games of another schedule or opponent are refused" {
    players games
    refused "different games: 1 only in 1 and 0 only in changed, such as fixture \"000000000000\" (1:1)" '.[1:]'
    refused 'a duplicate: fixture "000000000000"' '. + [.[0]]'
    refused 'fixture "000000000002" has a different opponent' '.[2].opponent_id = "x"'
    refused 'fixture "000000000002" has a different opponent' '.[2].black_rating = 1400'
    refused 'several players or runs in one file: context' '.[2].context = "fen-pgn"'
}

@test "games without fixture_id pair by opponent, colour and order, and give a difference in Elo" {
    series 25 100 >a
    series 75 100 | "$bin/compare" a - >out
    # A quarter of the points is 400 * log10(3) = 190.85 below the anchor.
    holds out '.[0] | .pairs == 100 and .score.difference == 0.5 and .first_attempt_legal_rate == null and
        (.rating.a - 1309.15 | fabs) < 0.01 and (.rating.difference - 381.70 | fabs) < 0.01 and .rating.better == "b"'
    holds out '.[0] | [.score, .rating | .lower, .upper] | . as $all | [0, 1] | map($all[.] as $d |
        800 * ((1 + $d) / (1 - $d) | log10) - $all[. + 2] | fabs) | max < 0.01'
    series 0 100 | "$bin/compare" a - >out
    holds out '.[0] | .rating == null and .score.better == "a"'
    series 75 99 >short
    fails_with 1 'such as a game as white against "anchor" (a:100)' "$bin/compare" a short
    series 75 100 | jq -c '.game_id = "same"' >doubled
    fails_with 1 'doubled:2: a duplicate' "$bin/compare" a doubled
}

@test "text gives each verdict, fits in 100 columns, and escapes control characters in names" {
    players moves
    jq -c '.player = "a\u001b[2Jb"' 3 | "$bin/compare" --format text 1 - >out
    shows out 'B: a\u001b[2Jb, legal-rerank' 'B is better' 'within noise'
    players games
    "$bin/compare" --format text 1 2 >>out
    shows out 'too few'
    [ "$(wc -L <out)" -le 100 ]
}

@test "the train split is left out if there are held-out records, and a time gets no verdict" {
    players moves
    for n in 1 2; do jq -sc 'to_entries[] | .value + {split: (if .key < 10 then "train" else "test" end)}' $n >mixed$n; done
    "$bin/compare" mixed1 mixed2 >out
    "$bin/compare" <(sed 1,10d mixed1) <(sed 1,10d mixed2) >>out
    holds out 'map(.train_left_out) == [10, 0] and .[0].positions == 15 and .[0].legal_move_rate == .[1].legal_move_rate'
    "$bin/compare" <(jq -c '.latency_ms = 1' 1) <(jq -c '.latency_ms = 1.05' 1) >out
    holds out '.[0].latency_mean_ms | .difference > 0.04 and .lower == null and .within_noise'
}
