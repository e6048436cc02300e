#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load ../support/common

stopping() { python3 "$root/tests/reference/stopping.py" "$@"; }
oracle() { "$bin/stop-oracle" "$@" <<<'{"halt_rewards":[0.10,0.05,0.40,0.42],"mine":1.50}' >out; }
near='def near($want): [., $want] | transpose | all(.[0] - .[1] | fabs < 6e-5);'

@test "the oracle solves the published example, under a linear cost and two budgets" {
    oracle --cost linear --step-cost 0.05
    holds out "$near"'.[0] | .oracle_stop == 2 and (.advantages + [.oracle_value] | near([0.2, 0.3, -0.03, -0.05, 0.3]))'
    grep -q '"mine":1.50,' out
    oracle --cost budget --budget 10
    holds out "$near"'.[0] | .oracle_stop == 2 and (.advantages + [.oracle_value] | near([0.2275, 0.3094, -0.0331, -0.0714, 0.3275]))'
    oracle --cost budget --budget 3
    holds out "$near"'.[0] | .oracle_stop == 0 and (.advantages + [.oracle_value] | near([-0.4249, -0.3574, -3.0183, 0.1]))'
}

@test "the budget cost model gives the published step costs" {
    jq -nc '{halt_rewards: [range(60) | 0]}' | "$bin/stop-oracle" --cost budget --budget 60 >out
    holds out "$near"'.[0].step_costs | reverse | [.[0, 1, 4, 9, 59]] | near([1.6183, 0.7074, 0.1449, 0.03184, 0.00032])'
}

@test "on random episodes the oracle agrees with brute force, under every cost model" {
    stopping episodes >in
    [[ $("$bin/stop-oracle" --step-cost 0.1 in | stopping oracle 0.1 1 0) == "300 agree" ]]
    [[ $("$bin/stop-oracle" --step-cost 0 in | stopping oracle 0 1 0) == "300 agree" ]]
    [[ $("$bin/stop-oracle" --cost power --step-cost 0.03 --exponent 1.7 in | stopping oracle 0.03 1.7 0) == "300 agree" ]]
    [[ $("$bin/stop-oracle" --cost budget --maintenance 0.01 in | stopping oracle 0 1 0.01) == "3000 agree" ]]
}

@test "a tree gets two budgets from each range, seeded by its position_id" {
    seq 200 | jq -c '{position_id: "p\(.)", halt_rewards: [0]}' | "$bin/stop-oracle" --cost budget >out
    holds out '[range(0; length; 10) as $i | .[$i:$i + 10] | map(.budget)] | transpose | map([min, max]) |
        .[:6] == [[1, 3], [1, 3], [4, 10], [4, 10], [11, 25], [11, 25]] and (.[6:8] | all(.[0] >= 26 and .[1] <= 60)) and
        (.[8:] | all(.[0] >= 61 and .[1] > 110 and .[1] <= 120))'
    "$bin/stop-oracle" --cost budget <<<'{"position_id":"p200","halt_rewards":[0]}' | same - <(tail -n 10 out)
}

@test "each filter drops the right episodes, and the records list the filters" {
    jq -nc '{steady: "aaaaa", late: "bbbca", early: "bbaaa", back: "babba", flat: "bbbba"} | to_entries[] |
        {name: .key, snapshots: (.value | split("") | map({best: .})),
         halt_rewards: (if .key == "flat" then [0.1, 0.1, 0.1, 0.1, 0.15] else .value | split("") | map({a: 0.5}[.] // 0) end)}' >in
    kept() { "$bin/stop-oracle" "$@" in | tee out | jq -r .name | xargs; }
    [[ $(kept --min-range 0.05) == "late early back flat" && $(kept --min-range 0.06) == "late early back" ]]
    [[ $(kept --no-returns) == "steady late early flat" && $(kept --changed-only) == "late back flat" ]]
    [[ $(kept --per-stop 1) == "steady late early back" ]]
    [[ $(kept --step-cost 0.02 --min-margin 0.015 --no-returns) == "steady late early flat" ]]
    [[ $(kept --step-cost 0.01 --min-margin 0.015) == "back" ]]
    kept --min-range 0.05 --no-returns
    holds out 'all(.filters == "min-range 0.05, no-returns" and .cost_model == "linear 0.001")'
    "$bin/stop-oracle" --changed-only --cost budget --budget 4 out >again
    holds again 'length == 2 and all(.filters == "min-range 0.05, no-returns, changed-only" and .cost_model == "budget 4")'
}

@test "a second run replaces the first run's fields, and drops stop-eval's" {
    oracle --cost budget --budget 3
    jq -c '. + {stops: [], rules_id: "x"}' out | "$bin/stop-oracle" --step-cost 0.05 >again
    holds again '.[0] | .budget == null and .oracle_stop == 2 and (has("stops") or has("rules_id") | not)'
}

@test "errors name the bad input or the conflicting options" {
    printf '{"halt_rewards":[0]}\n{"halt_rewards":[0,null]}\n{"halt_rewards":[]}\n' >in
    fails_with 1 "in:2: halt_rewards has no usable number for step 1" "$bin/stop-oracle" in
    [[ $("$bin/stop-oracle" --skip-bad in | wc -l) == 1 ]]
    fails_with 1 "in:1: --maintenance needs snapshots" "$bin/stop-oracle" --cost budget --maintenance 1 in
    fails_with 1 "in:1: --no-returns and --changed-only need" "$bin/stop-oracle" --no-returns in
    fails_with 2 "without --cost budget" "$bin/stop-oracle" --budget 3 in
    jq -nc '{halt_rewards: [range(10001)]}' >long
    fails_with 1 "more than 10000 steps" "$bin/stop-oracle" long
}
