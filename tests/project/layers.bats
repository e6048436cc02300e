#!/usr/bin/env bats
# Each folder of lib/ uses only those above it in the table of docs/design.md.
# shellcheck disable=SC2016,SC2154
load ../support/common
unsanitized

layers() { sed -n '/^| Folder |/,/^$/s/^| `\([a-z]*\)` |.*/\1/p' "$root/docs/design.md"; }

# Lines of "FILE FOLDER": the file uses that folder.
includes() { (cd "$root/lib" && grep -ro '^#include "[a-z]*/' -- *) | sed 's/:#include "/ /; s,/$,,'; }
calls() {
    (cd "$root/lib" && printf '%s\n' */*.c) | sed 's/c$/o/' | (cd "$root/build/lib" && xargs nm -APg) |
        awk '$3 == "U" { uses[$1 " " $2] } $3 ~ /[TDBR]/ { split($1, path, "/"); home[$2] = path[1] }
            END { for (use in uses) { split(use, word, ": "); if (word[2] in home) print word[1], home[word[2]] } }'
}

# Of such lines, those that look down the table.
out_of_order() {
    awk 'NR == FNR { rank[$1] = NR; next } { split($1, path, "/") } rank[$2] > rank[path[1]]' <(layers) -
}

@test "the table has every folder" {
    diff <(layers | sort) <(ls "$root/lib")
}

@test "no file includes, or links to, a later folder" {
    for uses in includes calls; do
        $uses >"$uses"
        grep -q '^train/loop.. model$\|^train/lora.. model$' "$uses"
        diff /dev/null <(out_of_order <"$uses")
    done
    [[ $(printf '%s\n' "chess/pgn.h base" "base/json.c chess" | out_of_order) == "base/json.c chess" ]]
}

@test "the CUDA back end knows operations, and no model" {
    [[ $(grep -rho '^#include "[a-z]*/' "$root/cuda" | sort -u | tr -d '\n') =~ ^(#include\ \"(base|compute)/)+$ ]]
}
