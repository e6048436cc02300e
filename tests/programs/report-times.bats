#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and common.bash's
load ../support/common
load ../support/report

setup_file() {
    export timed=$BATS_FILE_TMPDIR/timed.jsonl
    python3 "$root/tests/reference/timed_moves.py" >"$timed"
}

# first [FIELDS]: the first timed move, with those fields changed.
first() { jq -cn "input + {${1:-}}" "$timed"; }

@test "every statistic equals that of pandas and statsmodels" {
    "$bin/report" "$timed" >out
    agrees out "$fixtures/move-times/figures.jsonl" 1000 1e-5
    holds out 'map(.kind) == ["times"]'
}

@test "a move counts once, with the measures of all its records, in any order" {
    jq -c 'del(.voc, .move_quality, .top_two_gap, .oracle_stop)' "$timed" >bare
    "$bin/report" "$timed" | jq 'del(.repeated_moves)' >once
    tac "$timed" | "$bin/report" bare - bare >out
    holds out '.[0] | .repeated_moves == 2 * .moves'
    jq 'del(.repeated_moves)' out | same - once
}

@test "measures under different fingerprints are never pooled" {
    jq -c 'select(.voc) | .voc_id = "<i>w" | .voc /= 2 | .cost_model = "budget"' "$timed" >other
    "$bin/report" "$timed" other | jq -c '.pooled.predictors[]' >out
    holds out 'map(select(.name == "voc")) | map(.source.voc_id) == ["v", "<i>w"] and
        (.[0].mean / .[1].mean - 2 | fabs) < 1e-6'
    holds out 'map(select(.name == "oracle_stop").source) == [{}, {cost_model: "budget"}]'
    page "$timed" other >elements
    holds elements 'any(.text == "Log time by value of computation <i>w") and all(.tag != "i")'
}

@test "a model's answers to these records are moves, and records without clocks are positions" {
    { first | "$bin/gen-move" --player random && first | jq -c 'del(.clock)' && first; } | "$bin/report" >out
    holds out 'map(.kind) == ["moves", "positions", "times"]'
}

@test "only games of 180 s or more are shown beside the published results" {
    "$bin/report" --format text "$timed" >out
    shows out '180 s or more 54 12 541' 'published r' Sagiv
    grep -F '"179+5"' "$timed" | "$bin/report" --format text >out
    shows out 'Games of 179+5' 'Moves by their time'
    run -1 grep -i published out
}

@test "a page draws the most common time controls, and only lists the rest" {
    jq -c '.time_control = "\(.game_id[1:] | tonumber % 30 + 200)"' "$timed" >in
    page in >elements
    holds elements 'map(select(.tag == "summary").text) | length == 9 and .[0] == "22 rarer time controls"'
    holds elements 'map(select(.tag == "th").text | select(test("^2..\\+0$"))) | unique | length == 30'
    holds elements 'any(.attributes.class == "bin c0") and any(.attributes.class == "band")'
    holds elements 'all(.[].attributes[]; test("nan|inf") | not)'
}

@test "a statistic that needs more moves is null" {
    for seconds in 0 3; do
        first "seconds: $seconds" >in
        "$bin/report" in >out
        holds out '.[0].by_time_control[0] | [.elasticity[], .mixed_elasticity[], .player_deviation] | unique == [null]'
        page in >elements
        holds elements 'all(.[].attributes[]; test("nan|inf") | not)'
    done
}

@test "a bad record is reported with its line and cause" {
    refused() { fails_with 1 "stdin:1: $2" "$bin/report" <<<"$(first "$1")"; }
    refused 'seconds: -1' 'seconds is negative'
    refused 'clock: null' 'seconds and clock may not be null'
    refused 'time_control: "blitz"' 'time_control is not a clock'
    refused 'game_id: null' 'no game_id'
    refused 'ply: 1.5' 'ply is not a whole number'
    refused 'voc: 2' 'voc is not from 0 to 1'
    refused 'oracle_stop: "3"' 'oracle_stop is not a number'
}

@test "two people's games with the same moves both count" {
    { head -n 1 "$timed" && head -n 1 "$timed" | jq -c '., .player = "another"'; } | "$bin/report" --format json >out
    holds out '.[0] | .moves == 2 and .repeated_moves == 1'
}
