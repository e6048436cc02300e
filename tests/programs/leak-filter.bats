#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common

leak_filter() { "$bin/leak-filter" "$@"; }
forms() { jq -c "$1 | select(.) | {fen: (.fen? // .[0])}" "$fixtures/puzzle-data/expected.jsonl"; }

@test "leak-filter drops test positions with any counters or flipped colours, and nothing else" {
    forms .record >held
    "$bin/pgn-sample" --count 50 "$root/data/demo.pgn" | sed 's/:/ : /' >other
    forms '.mirror, .both' >mirrored
    { sed 's/ [0-9]* [0-9]*"/ 7 99"/' held && cat other && forms .flip && cat mirrored; } >in
    count=$(wc -l <held)
    leak_filter --against <(head -5 held) --against <(tail -n +6 held | zstd) --manifest manifest in 2>err | same - <(cat other mirrored)
    grep "dropped $((2 * count)): $count the same as a held-out position, $count colour-flipped$" err
    holds manifest ".[0].leaks == {dropped: $((2 * count)), same: $count, flipped: $count, mirrored: null}"
    leak_filter --mirrored --against - --manifest manifest in <held | cmp - other
    holds manifest ".[0] | .leaks.mirrored == $(wc -l <mirrored) and .against[0].sha256 == \"$(sha256sum <held | cut -c-64)\""
}

@test "the side to move, castling and a legal en passant capture distinguish positions" {
    board=r3k3/8/8/8/3pP3/8/8/4K3
    jq -nc --arg b $board '{fen: "\($b) b q e3"}' >held
    jq -nc --arg b $board '{fen: "\($b) \("b q -", "b - e3", "w q -")"}' >in
    leak_filter --mirrored --against held in held | cmp - in
}

@test "in one file with splits, a shared position stays in the first of test, validation and train" {
    forms .record | head -3 | jq -sc '(.[0] | .split = ("train", null, "validation", "test", "test")),
        (.[1] | .split = ("train", "validation", "validation")), (.[2] | .split = ("train", "train"))' >in
    jq -c 'select(.split)' in >held
    leak_filter --against held in >out
    holds out 'map(.split) == ["test", "test", "validation", "validation", "train", "train"]'
    leak_filter --ignore-splits --against in in >out
    [[ ! -s out ]]
}

@test "leak-filter fails if an --against file is empty, truncated or damaged" {
    forms .record >in
    : >empty
    fails_with 1 "empty has no records" leak_filter --against in --against empty in
    jq -c '.split = "train"' in >train
    fails_with 1 "train has no held-out records" leak_filter --against train in
    { cat in && echo '{"fen":"8/8 w - -"}'; } >broken
    fails_with 1 "broken:$(wc -l <broken): bad fen" leak_filter --skip-bad --against broken in
    zstd <in | head -c -5 >short
    fails_with 1 "short: the archive is cut off" leak_filter --against short in
    fails_with 1 "--manifest would replace it" leak_filter --against train --ignore-splits --manifest train in
    fails_with 2 "--against is needed" leak_filter in
    fails_with 2 "stdin cannot be both" leak_filter --against - <in
}

@test "leak-filter drops the mirror images that perturb made, with no option" {
    forms 'select(.mirror).record' >held
    "$bin/pgn-sample" --count 30 "$root/data/demo.pgn" | "$bin/perturb" --mirror >other
    "$bin/perturb" --mirror held >mirrored
    "$bin/perturb" --mirror --flip held >both
    [[ -s other && -s mirrored ]]
    leak_filter --against held mirrored other both | cmp - other
    leak_filter --against mirrored held other | cmp - other
}

@test "leak-filter drops the rest of a game that split has held out" {
    "$bin/pgn-sample" --count 40 --max-games 20 "$root/data/demo.pgn" | "$bin/split" --test-fraction 0.3 >held
    "$bin/pgn-sample" --all --max-games 20 "$root/data/demo.pgn" | jq -c 'select(.ply > 12)' >in
    jq -c --slurpfile held held 'select(.game_id | IN($held[] | select(.split != "train").game_id) | not)' in >want
    leak_filter --against held --manifest manifest in | cmp - want
    holds manifest '.[0] | .leaks.same_game > 100 and .written > 100'
    head -n 3 in | leak_filter --against - in | same - <(tail -n +4 in)
}
