#!/usr/bin/env bats
# The checks in support/common.bash fail when they should, above all on the input that a failed command leaves.
# shellcheck disable=SC2016
load ../support/common

@test "holds needs records, and true from every result of the filter" {
    printf '{"n":%d}\n' 2 1 >two
    holds two 'all(.n > 0)'
    holds two '.[].n < $limit' --argjson limit 3
    for filter in 'all(.n > 1)' '.[].n == 1' empty 'map(.n == 7)' '.[0].missing' 'not jq'; do
        run -1 holds two "$filter"
    done
    : >empty
    echo '{"n":' | cat two - >truncated
    for file in empty missing truncated; do
        run -1 holds "$file" 'all(.n > 0)'
    done
}

@test "is_empty needs a file" {
    : >empty
    echo >blank
    is_empty empty
    run -1 is_empty blank
    run -1 is_empty missing
}

@test "same, differ and is_subset compare files, pipes and stdin" {
    printf '%s\n' null 1 2 >a
    same a <(cat a)
    tac a | differ - a
    tail -n 1 a | is_subset - a
    run -1 same a <(tac a)
    run -1 differ a <(cat a)
    run -1 is_subset a <(tail -n 2 a)
    run -1 is_subset <(cat a a) a
}

@test "same, differ and is_subset refuse input that is missing, empty or all null" {
    echo 1 >value
    : >empty
    printf '%s\n' null null >nulls
    jq -n '[null, [null], {}]' >nested
    for check in same differ is_subset; do
        for file in missing empty nulls nested; do
            run -1 "$check" "$file" "$file"
            run -1 "$check" "$file" value
            run -1 "$check" value "$file"
        done
    done
}
