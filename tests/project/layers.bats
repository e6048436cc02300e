#!/usr/bin/env bats
# The folders of lib/ depend on each other only as the table in docs/design.md says, and never in a cycle.
# shellcheck disable=SC2016,SC2154
load ../support/common
unsanitized

# A line for each row of the table: the folder, then the folders that it includes.
table() { sed -n '/^| Folder | Job |/,/^$/s/^| `\([a-z]*\)` |.*|\(.*\)|$/\1\2/p' "$root/docs/design.md"; }

# Both print lines of "USER USED", which are two folders.
includes() {
    (cd "$root/lib" && grep -ro '^#include "[a-z]*/' -- *) | sed 's,/.*"\(.*\)/$, \1,' |
        awk '$2 != $1 && $2 != "base"' | sort -u
}
links() {
    (cd "$root/lib" && printf '%s\n' */*.c) | sed 's/c$/o/' | (cd "$root/build/lib" && xargs nm -APg) |
        awk '{ split($1, path, "/") } $3 == "U" { uses[path[1] " " $2] } $3 ~ /[TDBR]/ { home[$2] = path[1] }
            END { for (use in uses) { split(use, word, " "); if (word[2] in home) print word[1], home[word[2]] } }'
}

# Of such lines, prints those whose used folder comes later in the table.
out_of_order() {
    awk 'NR == FNR { rank[$1] = NR; next } rank[$2] > rank[$1]' <(table) -
}

@test "the table lists every folder" {
    table | cut -d' ' -f1 | sort >listed
    ls "$root/lib" >present
    [[ -s listed ]]
    diff listed present
}

@test "each folder includes exactly the folders that the table gives it" {
    table | awk '{ for (i = 2; i <= NF; i++) print $1, $i }' | sort >listed
    includes >present
    grep -qx 'train model' present
    diff listed present
}

@test "no folder includes, or links to, a later folder" {
    for uses in includes links; do
        $uses >"$uses"
        grep -qx 'train model' "$uses"
        diff /dev/null <(out_of_order <"$uses")
    done
    [[ $(printf '%s\n' "chess base" "base chess" | out_of_order) == "base chess" ]]
}

@test "the CUDA back end includes only base and compute" {
    [[ $(grep -rho '^#include "[a-z]*/' "$root/cuda" | sort -u | tr -d '\n') =~ ^(#include\ \"(base|compute)/)+$ ]]
}
